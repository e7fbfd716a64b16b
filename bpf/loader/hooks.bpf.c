// SPDX-License-Identifier: MIT
/* The loader's own programs. They follow processes and CPUs as these come and go. */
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

/* Which process each bit was set for, since its pid may be another's by the time it is freed. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 32768);
	__type(key, __u32);
	__type(value, __u64);
} owners SEC(".maps");

/* Unlike a task, this stays the same when a thread's exec replaces the leader. */
static __always_inline __u64 identity_of_process(struct task_struct *task)
{
	return (__u64)BPF_CORE_READ(task, signal);
}

static __always_inline void make_target(struct task_struct *task, __u32 tgid)
{
	__u64 identity = identity_of_process(task);

	bpf_map_update_elem(&owners, &tgid, &identity, BPF_ANY);
	set_listed(tgid, true);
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
	if (stbpf_process_is_listed(parent))
		make_target(task, child);
	else
		set_listed(child, false);
	return 0;
}

/*
 * A kernel may skip the probe above. A stranger would then be traced if it took the pid of a
 * target whose bit had been left behind.
 */
SEC("raw_tp/sched_process_free")
int BPF_PROG(on_free, struct task_struct *task)
{
	__u32 tgid = BPF_CORE_READ(task, tgid);
	__u64 *owner = bpf_map_lookup_elem(&owners, &tgid);

	if (owner && *owner == identity_of_process(task) &&
	    (__u32)BPF_CORE_READ(task, pid) == tgid) {
		bpf_map_delete_elem(&owners, &tgid);
		set_listed(tgid, false);
	}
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
		make_target(task, tgid);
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
