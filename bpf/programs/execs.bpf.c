// SPDX-License-Identifier: MIT
#include "common/scratch.bpf.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";
STBPF_MODE(merged);
STBPF_DESCRIPTION("Programs that are started, with their arguments\n"
		  "\n"
		  "In args a space separates arguments, and a backslash goes before any space or\n"
		  "backslash inside one. Execs that fail are shown by `syscalls`.");

#define SHORT_ARGS 256
#define LONG_ARGS (24 * 1024)

struct joining {
	const char *next, *end; /* in the new program's memory */
	char *to;
	__u32 *length; /* in a map: on the stack, the verifier would follow each value it takes */
	__u64 room;
	enum stbpf_status status;
};

static long join_byte(__u32 index, struct joining *join)
{
	__u64 at = *join->length;
	char byte;

	if (join->next + 1 >= join->end) /* the last NUL separates nothing */
		return 1;
	stbpf_opaque(at);
	if (at > LONG_ARGS || at + 2 >= join->room) {
		join->status = STBPF_STATUS_CUT;
		return 1;
	}
	if (bpf_probe_read_user(&byte, 1, join->next++)) {
		join->status = STBPF_STATUS_UNREADABLE;
		return 1;
	}
	if (byte == ' ' || byte == '\\')
		join->to[at++] = '\\';
	join->to[at++] = byte ?: ' ';
	*join->length = at;
	return 0;
}

/* It uses the 4 bytes after `room` too. */
static __always_inline enum stbpf_status join_arguments(char *to, __u64 room)
{
	struct mm_struct *memory = BPF_CORE_READ(stbpf_current(), mm);
	struct joining join = {
		.next = (const char *)BPF_CORE_READ(memory, arg_start),
		.end = (const char *)BPF_CORE_READ(memory, arg_end),
		.to = to,
		.length = (__u32 *)(to + room),
		.room = room,
	};

	*join.length = 0;
	bpf_loop(room, join_byte, &join, 0);
	return join.status;
}

/* Sends the event if its strings fit, or if they can be no longer. Says whether it did. */
#define SEND_EXEC(path_size, args_size)                                                  \
	({                                                                               \
		struct exec {                                                            \
			__u32 pid, parent, uid;                                          \
			char path[path_size], args[args_size];                           \
		} *event = space;                                                        \
		enum stbpf_status path, args;                                            \
		bool fits;                                                               \
                                                                                         \
		wipe(event, sizeof(*event));                                             \
		event->pid = stbpf_pid(stbpf_current());                                 \
		event->parent = stbpf_pid(BPF_CORE_READ(stbpf_current(), real_parent));  \
		event->uid = bpf_get_current_uid_gid();                                  \
		path = stbpf_copy_string(event->path, BPF_CORE_READ(program, filename)); \
		args = join_arguments(event->args, args_size);                           \
		fits = path != STBPF_STATUS_CUT && args != STBPF_STATUS_CUT;             \
		if (fits || (path_size) == LONG_PATH) {                                  \
			stbpf_flag_status(out, path);                                    \
			stbpf_flag_status(out, args);                                    \
			stbpf_emit(out, event);                                          \
		}                                                                        \
		fits;                                                                    \
	})

SEC("raw_tp/sched_process_exec")
int BPF_PROG(on_exec, struct task_struct *task, pid_t old_pid, struct linux_binprm *program)
{
	void *space = scratch_space();

	if (!space || !stbpf_is_target())
		return 0;

	STBPF_ENTRY(out, ctx);
	if (!SEND_EXEC(SHORT_PATH, SHORT_ARGS))
		SEND_EXEC(LONG_PATH, LONG_ARGS);
	return 0;
}
