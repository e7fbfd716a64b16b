/* Makes eight small entries for each call of the workload talk. */
#include <stbpf/stbpf.bpf.h>

#include "talk.h"

char LICENSE[] SEC("license") = "GPL";
STBPF_MODE(merged);

SEC("raw_tp/sys_enter")
int BPF_PROG(on_talk, struct pt_regs *regs, long id)
{
	if (id != TALK_SYSCALL)
		return 0;
	for (__u64 i = 0; i < 8; i++) {
		__u64 words[2] = {i, id};

		STBPF_ENTRY(out, ctx);
		stbpf_write(out, words, sizeof(words));
	}
	return 0;
}
