/* The job of programs/records.bpf.c, done with the kernel's own buffers. */
#include <vmlinux.h>

#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#include "../programs/call.h"
#include "peer.h"

char LICENSE[] SEC("license") = "GPL";

const volatile struct settings settings;
struct counts counts;

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 4096);
} ring SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(__u32));
} buffers SEC(".maps");

struct record {
	struct pair pair;
	__u64 time;
};

/* Quicker than bpf_get_current_pid_tgid(), since newer kernels inline it. */
static __always_inline bool is_target(void)
{
	return (__u32)bpf_get_current_task_btf()->tgid == settings.target;
}

static __always_inline __u32 record_size(void)
{
	return settings.timed ? sizeof(struct record) : sizeof(struct pair);
}

static __always_inline void fill(struct record *record, struct pair pair)
{
	record->pair = pair;
	if (settings.timed)
		record->time = bpf_ktime_get_ns();
}

static __always_inline bool put_in_ring(const struct pt_regs *regs, int index)
{
	__u32 size = settings.size;
	void *record = bpf_ringbuf_reserve(&ring, size ?: record_size(), 0);

	if (!record)
		return false;
	if (!size) {
		fill(record, pair_of(regs, index));
	} else if (bpf_probe_read_user(record, size, data_of(regs, index, size))) {
		bpf_ringbuf_discard(record, BPF_RB_NO_WAKEUP);
		return false;
	}
	bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
	return true;
}

static __always_inline bool put_in_perf_buffer(void *ctx, struct pair pair)
{
	struct record record;

	fill(&record, pair);
	return !bpf_perf_event_output(ctx, &buffers, BPF_F_CURRENT_CPU, &record, record_size());
}

SEC("tp_btf/sys_enter")
int BPF_PROG(on_call, struct pt_regs *regs, long id)
{
	__u64 passed = 0;

	if (!is_loud(regs, id))
		return 0;

	for (int index = 0; index < settings.records; index++) {
		if (!is_target())
			continue;
		if (settings.transport == TEST_ONLY)
			passed++;
		else if (settings.transport == RING
				 ? !put_in_ring(regs, index)
				 : !put_in_perf_buffer(ctx, pair_of(regs, index)))
			__sync_fetch_and_add(&counts.lost, 1);
	}
	if (passed)
		counts.passed += passed;
	return 0;
}
