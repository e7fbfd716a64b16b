/* For each call of the workload talk, a probe runs into itself once, and the kernel skips it. */
#include <stbpf/stbpf.bpf.h>

#include "talk.h"

char LICENSE[] SEC("license") = "GPL";
STBPF_MODE(merged);

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u32);
} table SEC(".maps");

static void delete_from_table(void)
{
	__u32 key = 0;

	if (stbpf_is_target())
		bpf_map_delete_elem(&table, &key);
}

SEC("raw_tp/sys_enter")
int BPF_PROG(on_talk, struct pt_regs *regs, long id)
{
	if (id == TALK_SYSCALL)
		delete_from_table();
	return 0;
}

SEC("fentry/htab_map_delete_elem")
int on_delete(void *ctx)
{
	delete_from_table();
	return 0;
}
