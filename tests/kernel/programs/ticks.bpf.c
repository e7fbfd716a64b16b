/* Writes one byte for each sample of a target. */
#include <stbpf/stbpf.bpf.h>

char LICENSE[] SEC("license") = "GPL";
STBPF_MODE(merged);

SEC("perf_event")
int on_tick(void *ctx)
{
	STBPF_ENTRY(out, ctx);
	stbpf_write(out, ".", 1);
	return 0;
}
