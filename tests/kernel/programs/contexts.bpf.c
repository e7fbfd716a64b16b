/* Records contexts, which are not what their types say. */
#include <stbpf/stbpf.bpf.h>

char LICENSE[] SEC("license") = "GPL";
STBPF_MODE(merged);

SEC("tracepoint/sched/sched_process_exec")
int on_exec(struct trace_event_raw_sched_process_exec *ctx)
{
	STBPF_ENTRY(out, ctx);
	stbpf_emit(out, ctx);
	return 0;
}

SEC("perf_event")
int on_sample(struct bpf_perf_event_data *ctx)
{
	STBPF_ENTRY(out, ctx);
	stbpf_printf(out, "%p", PT_REGS_IP(&ctx->regs));
	stbpf_regs(out, &ctx->regs);
	return 0;
}
