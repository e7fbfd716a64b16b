// SPDX-License-Identifier: MIT
#include <stbpf/stbpf.bpf.h>

char LICENSE[] SEC("license") = "Dual MIT/GPL";
STBPF_MODE(merged);
STBPF_DESCRIPTION(
	"A histogram of how long a user function takes, and its slow calls\n"
	"\n"
	"  stbpf run funclatency --attach funclatency=FILE:FUNCTION --set threshold=5ms\n"
	"\n"
	"Do not use it on Go programs: they move their stacks, and return probes crash them.");

const volatile stbpf_duration_t
	threshold STBPF_HELP("show each call this long, and ask for a snapshot; 0 for none") = 0;

#define USER32_CS 0x23
/* The kernel sets no return probe while a thread has this many waiting. */
#define RETURN_PROBES_MAX 64

/* The stack pointer tells the calls of a recursion apart, even after a longjmp or an exception. */
struct frame {
	__u64 task, stack_pointer;
};

/* In place of a stack pointer: the value is how many calls the task was born in. */
#define INHERITED 0

/* Calls that never return are left behind, and are the first to make room. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 65536);
	__type(key, struct frame);
	__type(value, __u64);
} starts SEC(".maps");

STBPF_HISTOGRAM(latency, stbpf_duration_t);

struct slow_call {
	__u32 pid, tid;
	stbpf_span_t duration;
};

static __always_inline int count_as_lost(void *ctx)
{
	STBPF_ENTRY(out, ctx);
	stbpf_fail(out, STBPF_FAILED_UNTRACKED);
	return 0;
}

/* A child returns from the calls that its parent was in. They are the parent's, and no loss. */
SEC("raw_tp/sched_process_fork")
int BPF_PROG(on_fork, struct task_struct *parent, struct task_struct *child)
{
	struct frame inherited = {(__u64)child, INHERITED};
	__u64 calls = BPF_CORE_READ(child, utask, depth);

	if (calls && stbpf_is_target())
		bpf_map_update_elem(&starts, &inherited, &calls, BPF_ANY);
	else /* an earlier task at this address may have left some */
		bpf_map_delete_elem(&starts, &inherited);
	return 0;
}

static __always_inline bool take_inherited_call(void)
{
	struct frame inherited = {bpf_get_current_task(), INHERITED};
	__u64 *calls = bpf_map_lookup_elem(&starts, &inherited);

	if (calls && !--*calls)
		bpf_map_delete_elem(&starts, &inherited);
	return calls;
}

SEC("uprobe")
int on_call(struct pt_regs *ctx)
{
	struct frame frame = {bpf_get_current_task(), PT_REGS_SP(ctx)};
	__u64 now;

	if (!stbpf_is_target())
		return 0;
	if (BPF_CORE_READ(stbpf_current(), utask, depth) >= RETURN_PROBES_MAX)
		return count_as_lost(ctx);
	now = bpf_ktime_get_ns();
	bpf_map_update_elem(&starts, &frame, &now, BPF_ANY); /* the return counts a failure */
	return 0;
}

SEC("uretprobe")
int on_return(struct pt_regs *ctx)
{
	__u64 return_address_size = (__u16)ctx->cs == USER32_CS ? 4 : 8;
	struct frame frame = {bpf_get_current_task(), PT_REGS_SP(ctx) - return_address_size};
	struct slow_call call;
	__u64 *start;

	if (!stbpf_is_target())
		return 0;
	start = bpf_map_lookup_elem(&starts, &frame);
	if (!start)
		return take_inherited_call() ? 0 : count_as_lost(ctx);
	call.duration = bpf_ktime_get_ns() - *start;
	bpf_map_delete_elem(&starts, &frame);
	stbpf_add(latency, call.duration);

	if (threshold && call.duration >= threshold) {
		STBPF_ENTRY(out, ctx);

		call.pid = stbpf_pid(stbpf_current());
		call.tid = stbpf_tid(stbpf_current());
		stbpf_emit(out, &call);
		stbpf_user_stack(out);
		stbpf_snapshot();
	}
	return 0;
}
