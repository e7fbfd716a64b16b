/* The action "channel", done with LTTng-UST. */
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "lttng_events.h"
#include "workload.h"

static void write_to_lttng(const struct call *call)
{
	for (long i = 0, counter = first_counter(call); call->loud && i < call->settings->records;
	     i++)
		lttng_ust_tracepoint(bench, pair, counter + i, (counter + i) * 3);
}

const struct action actions[] = {{"lttng", write_to_lttng, NULL}, {}};
