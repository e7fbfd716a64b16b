#include <stbpf/stbpf.bpf.h>

#include "greeting.h"

#ifndef PUNCTUATION
#define PUNCTUATION ""
#endif

char LICENSE[] SEC("license") = "GPL";
STBPF_MODE(merged);

SEC("raw_tp/sched_process_exit")
int on_process_exit(void *ctx)
{
	STBPF_ENTRY(out, ctx);
	stbpf_printf(out, GREETING PUNCTUATION " %d\n", 42);
	return 0;
}
