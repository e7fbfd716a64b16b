/* Makes an entry for each write() of a target. */
#include <stbpf/stbpf.bpf.h>

char LICENSE[] SEC("license") = "GPL";
STBPF_MODE(merged);

#define SYS_WRITE 1
#define SYS_WRITEV 20

SEC("raw_tp/sys_enter")
int BPF_PROG(on_write, struct pt_regs *regs, long id)
{
	if (id != SYS_WRITE && id != SYS_WRITEV)
		return 0;

	STBPF_ENTRY(out, ctx);
	stbpf_write(out, "write\n", 6);
	return 0;
}
