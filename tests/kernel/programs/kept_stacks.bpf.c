/* Saves the stacks that a workload speaks from, and shows them in each way that there is. */
#include "on_say.h"

char LICENSE[] SEC("license") = "GPL";
STBPF_MODE(merged);

const volatile bool quiet;

struct place {
	struct stbpf_stack kernel, user;
};

struct spoken {
	long number;
	struct place places[1];
};

STBPF_COUNTERS(hits, struct stbpf_stack, __u64, 140000);

struct spoken last;

ON_SAY
{
	struct spoken spoken = {address};

	stbpf_save_user_stack(ctx, &spoken.places[0].user);
	stbpf_add(hits, &spoken.places[0].user, 1);
	if (quiet)
		return;

	STBPF_ENTRY(out, ctx);
	stbpf_user_stack(out);
	stbpf_save_kernel_stack(ctx, &spoken.places[0].kernel);
	last = spoken;
}

/* This runs in stbpf's own task, once the workload has gone. */
STBPF_END
{
	if (quiet)
		return;

	STBPF_ENTRY(out, ctx);
	stbpf_print_stack(out, &last.places[0].user);
	stbpf_emit(out, &last);
}
