/* Interleaves two types of event in a raw dump, as the workload talk counts. */
#include <stbpf/stbpf.bpf.h>

#include "talk.h"

char LICENSE[] SEC("license") = "GPL";
STBPF_MODE(raw);

struct odd {
	__u32 number;
	__s8 below : 3;
	__u8 above : 5;
	char word[6];
};

struct even {
	__s64 number;
	struct {
		__s16 around[2];
	} nested;
};

__u32 heard;

SEC("raw_tp/sys_enter")
int BPF_PROG(on_talk, struct pt_regs *regs, long id)
{
	if (id != TALK_SYSCALL || !stbpf_is_target())
		return 0;

	__u32 number = ++heard;

	STBPF_ENTRY(out, ctx);
	stbpf_raw_header(out);
	if (number % 2) {
		struct odd odd = {number, -2, 17, "odd"};

		stbpf_emit(out, &odd);
	} else {
		struct even even = {number, {{-number, number}}};

		stbpf_emit(out, &even);
	}
	return 0;
}
