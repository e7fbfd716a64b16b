// SPDX-License-Identifier: MIT
/* The loader's own programs. They follow processes and CPUs as these come and go. */
#include <stbpf/run.bpf.h>
#include <stbpf/tasks.bpf.h>

char LICENSE[] SEC("license") = "Dual MIT/GPL";

#define BINPRM_FLAGS_ENFORCE_NONDUMP 1

/* What identify() learns. Other programs get it as constants. */
struct stbpf_config loader SEC(".data.loader");

static __always_inline void set_listed(__u32 tgid, bool listed)
{
	__u64 bit = 1ULL << tgid % 64;

	/* Most forks change nothing, and then leave the cache line alone. */
	if (stbpf_process_is_listed(tgid) == listed)
		return;
	if (listed)
		__sync_fetch_and_or(stbpf_target_word(tgid), bit);
	else
		__sync_fetch_and_and(stbpf_target_word(tgid), ~bit);
}

/* The loader runs this once. From inside a pid namespace it has no other way to know. */
SEC("raw_tp")
int identify(void *ctx)
{
	struct task_struct *task = stbpf_current();

	loader.self = bpf_get_current_pid_tgid() >> 32;
	loader.pid_level = BPF_CORE_READ(task, thread_pid, level);
	return 0;
}

/* This fires before the new task can run. Writing every new process's bit undoes pid reuse. */
SEC("raw_tp/task_newtask")
int BPF_PROG(on_new_task, struct task_struct *task)
{
	__u32 parent = bpf_get_current_pid_tgid() >> 32;
	__u32 child = BPF_CORE_READ(task, tgid);

	if (child == parent)
		return 0;
	if (parent == loader.self)
		stbpf_control.held = child;
	set_listed(child, stbpf_process_is_listed(parent));
	return 0;
}

/* The kernel takes a task's perf events away when it runs a program that may not dump core. */
static __always_inline bool sheds_perf_events(struct linux_binprm *program)
{
	return BPF_CORE_READ_BITFIELD_PROBED(program, secureexec) ||
	       BPF_CORE_READ(program, interp_flags) & BINPRM_FLAGS_ENFORCE_NONDUMP;
}

SEC("raw_tp/sched_process_exec")
int BPF_PROG(on_exec, struct task_struct *task, pid_t old_pid, struct linux_binprm *program)
{
	__u32 tgid = bpf_get_current_pid_tgid() >> 32;

	if (tgid == stbpf_control.held) {
		set_listed(tgid, true);
		stbpf_control.held = STBPF_NO_PROCESS;
	}
	if (stbpf_process_is_listed(tgid) && !stbpf_control.gained_privilege &&
	    sheds_perf_events(program)) {
		stbpf_control.gained_privilege = 1;
		stbpf_ring_doorbell();
	}
	return 0;
}

/* A CPU that goes offline loses its perf events, and nothing else says so. */
SEC("raw_tp/cpuhp_exit")
int on_hotplug_step(void *ctx)
{
	stbpf_take_number(&stbpf_control.cpu_changes);
	stbpf_ring_doorbell();
	return 0;
}

/* Writes each process's id in the loader's pid namespace, then its id in the root one. */
SEC("iter/task")
int list_processes(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;
	struct upid *upid;
	__u32 ids[2];

	if (!task || task->pid != task->tgid)
		return 0;
	upid = stbpf_upid(BPF_CORE_READ(task, thread_pid), loader.pid_level);
	ids[0] = BPF_CORE_READ(upid, nr);
	ids[1] = task->tgid;
	bpf_seq_write(ctx->meta->seq, ids, sizeof(ids));
	return 0;
}
