/* Makes the target test in place of each record, and says at the end how many passed. */
#include <stbpf/stbpf.bpf.h>

#include "call.h"

char LICENSE[] SEC("license") = "GPL";
STBPF_MODE(merged);

const volatile int records = 8;

__u64 passed;

SEC("tp_btf/sys_enter")
int BPF_PROG(on_call, struct pt_regs *regs, long id)
{
	__u64 count = 0;

	if (!is_loud(regs, id))
		return 0;

	for (int record = 0; record < records; record++)
		count += stbpf_is_target();
	if (count)
		passed += count;
	return 0;
}

STBPF_END
{
	STBPF_ENTRY(out, ctx);
	stbpf_printf(out, "%llu\n", passed);
}
