// SPDX-License-Identifier: MIT
#include <stbpf/stbpf.bpf.h>

char LICENSE[] SEC("license") = "Dual MIT/GPL";
STBPF_MODE(merged);
STBPF_DESCRIPTION(
	"A histogram of how long runnable tasks wait for a CPU\n"
	"\n"
	"A wait starts when a task is woken or preempted. --interval prints it as it goes.");

const volatile stbpf_duration_t
	slow_wait STBPF_HELP("show each wait this long, and ask for a snapshot; 0 for none") = 0;

STBPF_HISTOGRAM(latency, stbpf_duration_t);

struct thread {
	__u64 since; /* 0 unless it is waiting for a CPU */
};

#include "common/threads.bpf.h"

struct long_wait {
	__u32 tid;
	char comm[16];
	stbpf_span_t duration;
};

static __always_inline void begin_wait(void *ctx, struct task_struct *task, __u64 since)
{
	struct thread *thread = need_thread(ctx, task);

	if (thread)
		thread->since = since;
}

static __always_inline void end_wait(void *ctx, struct task_struct *task)
{
	struct thread *thread = find_thread(task);
	struct long_wait wait = {};

	if (!thread || !thread->since)
		return;
	wait.duration = bpf_ktime_get_ns() - thread->since;
	thread->since = 0;
	stbpf_add_any_task(latency, wait.duration);
	if (slow_wait && wait.duration >= slow_wait) {
		STBPF_ENTRY_FOR(out, ctx, task);

		wait.tid = stbpf_tid(task);
		BPF_CORE_READ_STR_INTO(&wait.comm, task, comm);
		stbpf_emit(out, &wait);
		stbpf_snapshot();
	}
}

SEC("raw_tp/sched_wakeup")
int BPF_PROG(on_wakeup, struct task_struct *task)
{
	struct thread *thread;

	if (!stbpf_task_is_target(task))
		return 0;
	/* A task that was preempted on its way to sleep has been waiting since then. */
	thread = need_thread(ctx, task);
	if (thread && !thread->since)
		thread->since = bpf_ktime_get_ns();
	return 0;
}

SEC("raw_tp/sched_wakeup_new")
int BPF_PROG(on_new_task, struct task_struct *task)
{
	if (stbpf_task_is_target(task))
		begin_wait(ctx, task, bpf_ktime_get_ns());
	return 0;
}

SEC("raw_tp/sched_switch")
int BPF_PROG(on_switch, bool preempt, struct task_struct *prev, struct task_struct *next,
	     unsigned int state)
{
	/* This also forgets a wake-up that came while the task was still running. */
	if (stbpf_is_target() && !is_idle(prev))
		begin_wait(ctx, prev, preempt || !state ? bpf_ktime_get_ns() : 0);
	if (stbpf_task_is_target(next))
		end_wait(ctx, next);
	return 0;
}
