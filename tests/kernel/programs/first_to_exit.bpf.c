/* Says at the end whether the pid of the first target to exit still counts as a target's. */
#include <stbpf/stbpf.bpf.h>

char LICENSE[] SEC("license") = "GPL";
STBPF_MODE(merged);

__u32 first;

SEC("raw_tp/sched_process_exit")
int on_exit(void *ctx)
{
	if (first || !stbpf_is_target())
		return 0;

	STBPF_ENTRY(out, ctx);
	first = bpf_get_current_pid_tgid() >> 32;
	stbpf_printf(out, "listed at its exit\n");
	return 0;
}

STBPF_END
{
	STBPF_ENTRY(out, ctx);
	if (!stbpf_process_is_listed(first))
		stbpf_printf(out, "forgotten\n");
}
