// SPDX-License-Identifier: MIT
#include <stbpf/stbpf.bpf.h>

char LICENSE[] SEC("license") = "Dual MIT/GPL";
STBPF_MODE(merged);
STBPF_DESCRIPTION("Where tasks wait: time off the CPU, summed by stack\n"
		  "\n"
		  "  stbpf run offcpu --format flamegraph --weight time -o waits.svg -- COMMAND\n"
		  "\n"
		  "A wait runs from leaving the CPU to coming back on, or to the end of the run.\n"
		  "Waits that began before the run are not seen.");

const volatile stbpf_duration_t min_duration STBPF_HELP("count only waits this long") = 0;
const volatile bool preempted STBPF_HELP("count tasks that were preempted too") = true;

#define TASK_DEAD 0x80

struct place {
	char comm[16];
	struct stbpf_stack kernel, user;
};

struct total {
	stbpf_duration_t time;
	__u64 count;
};

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 65536);
	__type(key, struct place);
	__type(value, struct total);
} waits SEC(".maps");
STBPF_SUMMARY_OF_COUNTS(waits);

struct thread {
	__u64 since;   /* 0 while it is on a CPU */
	__u64 runtime; /* its CPU time then */
	struct place place;
};

#include "common/threads.bpf.h"

static long end_wait(void *map, const void *key, struct thread *thread, void *unused)
{
	__s64 time = (__s64)(bpf_ktime_get_ns() - thread->since);
	struct total *total;

	if (thread->since && time >= (__s64)min_duration &&
	    (total = stbpf_row(waits, &thread->place))) {
		__sync_fetch_and_add(&total->time, time);
		__sync_fetch_and_add(&total->count, 1);
	}
	thread->since = 0;
	return 0;
}

static __always_inline void begin_wait(void *ctx, struct task_struct *task)
{
	struct thread *thread = need_thread(ctx, task);
	__u64 runtime = BPF_CORE_READ(task, se.sum_exec_runtime);

	if (!thread)
		return;
	/* The probe did not run as the task came back on. It waited for all the time it did not
	 * run. */
	if (thread->since) {
		thread->since += runtime - thread->runtime;
		end_wait(NULL, NULL, thread, NULL);
	}
	thread->runtime = runtime;
	thread->since = bpf_ktime_get_ns();
	bpf_get_current_comm(thread->place.comm, sizeof(thread->place.comm));
	stbpf_save_kernel_stack(ctx, &thread->place.kernel);
	stbpf_save_user_stack(ctx, &thread->place.user);
}

SEC("raw_tp/sched_switch")
int BPF_PROG(on_switch, bool preempt, struct task_struct *prev, struct task_struct *next,
	     unsigned int state)
{
	struct thread *thread;

	if (stbpf_is_target() && !is_idle(prev) && !(state & TASK_DEAD) &&
	    (preempted || (state && !preempt)))
		begin_wait(ctx, prev);
	/* With no target test: a task may leave the target cgroup while it waits. */
	thread = find_thread(next);
	if (thread)
		end_wait(NULL, NULL, thread, NULL);
	return 0;
}

STBPF_END
{
	bpf_for_each_map_elem(&threads, end_wait, NULL, 0);
}
