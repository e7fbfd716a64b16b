/* A program with one thing wrong, which a macro chooses. */
#include <stbpf/stbpf.bpf.h>

char LICENSE[] SEC("license") = "GPL";

#ifdef NEWER_ABI
#undef STBPF_ABI_VERSION
#define STBPF_ABI_VERSION 999
#endif
#ifndef NO_MODE
STBPF_MODE(merged);
#endif
#ifdef TWO_MODES
STBPF_MODE(raw);
#endif

struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u32);
} others SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u32);
} counts SEC(".maps");

/* This one attaches, so a failure further on has something to undo. */
SEC("raw_tp/sched_process_exec")
int odd_first_probe(void *ctx)
{
#ifdef NO_TARGET_TEST
	STBPF_ENTRY_ANY_TASK(out, ctx);
#else
	STBPF_ENTRY(out, ctx);
#endif
	stbpf_write(out, "exec\n", 5);
#ifdef TAIL_CALL
	bpf_tail_call(ctx, &others, 0);
#endif
	return 0;
}

#ifdef MISSING_TRACEPOINT
SEC("raw_tp/no_such_tracepoint")
int nowhere(void *ctx)
{
	return 0;
}
#endif

#ifdef LONG_CONTEXT
SEC("tracepoint/sched/sched_process_exec")
int reads_too_far(int *ctx)
{
	return ctx[100];
}
#endif

#ifdef MISSING_FIELD
struct task_struct___odd {
	int no_such_field;
};

SEC("raw_tp/sched_process_exit")
int reads_what_is_not_there(void *ctx)
{
	struct task_struct___odd *task = (void *)bpf_get_current_task();

	return BPF_CORE_READ(task, no_such_field);
}
#endif

#ifdef REJECTED
SEC("raw_tp/sched_process_exit")
int fails_late(void *ctx)
{
	__u32 key = 0;
	__u32 *count;

	STBPF_ENTRY(out, ctx);
	for (__u32 i = 0; i < 100; i++)
		stbpf_write(out, &i, sizeof(i));
	count = bpf_map_lookup_elem(&counts, &key);
#line 4321
	return (int)*count;
}
#endif
