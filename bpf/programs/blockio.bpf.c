// SPDX-License-Identifier: MIT
#include <stbpf/stbpf.bpf.h>

char LICENSE[] SEC("license") = "Dual MIT/GPL";
STBPF_MODE(merged);
STBPF_DESCRIPTION(
	"Block I/O: who asked for what, and how long it took\n"
	"\n"
	"Each I/O is shown when it completes, under the task that submitted it. Buffered\n"
	"writes that the kernel flushes later belong to its own threads, not to a target.");

const volatile stbpf_duration_t min_duration STBPF_HELP("show only I/O that takes this long") = 0;
const volatile stbpf_duration_t
	slow_io STBPF_HELP("ask for a snapshot when an I/O takes this long; 0 for never") = 0;

#define BIOS_IN_REQUEST_MAX 65536

enum operation {
	read,
	write,
	flush,
	discard,
	other
};

struct io {
	__u32 pid;
	char comm[16], disk[32];
	enum operation operation;
	__u64 sector; /* of 512 bytes, on the whole disk */
	stbpf_size_t size;
	__u64 status;		   /* the kernel's blk_status_t: 0 is success */
	stbpf_duration_t duration; /* not a span: a thread's I/Os overlap */
};

struct pending {
	struct stbpf_task task;
	__u64 start;
	struct io io;
};

/* By bio, not by request: only a bio is sure to be made by the task that wants it. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 32768);
	__type(key, __u64);
	__type(value, struct pending);
} in_flight SEC(".maps");

static __always_inline enum operation operation_of(const struct bio *bio, __u64 size)
{
	switch (BPF_CORE_READ(bio, bi_opf) & 0xff) {
	case REQ_OP_READ:
		return read;
	case REQ_OP_WRITE:
		return size ? write : flush;
	case REQ_OP_DISCARD:
		return discard;
	default:
		return other;
	}
}

SEC("raw_tp/block_bio_queue")
int BPF_PROG(on_submit, struct bio *bio)
{
	struct pending pending = {};
	struct io *io = &pending.io;

	if (!stbpf_is_target()) {
		/* Were a completion missed, this task's I/O would pass for a target's. */
		bpf_map_delete_elem(&in_flight, &bio);
		return 0;
	}
	stbpf_save_task(&pending.task);
	pending.start = bpf_ktime_get_ns();
	BPF_CORE_READ_STR_INTO(&io->disk, bio, bi_bdev, bd_disk, disk_name);
	io->sector = BPF_CORE_READ(bio, bi_iter.bi_sector);
	io->size = BPF_CORE_READ(bio, bi_iter.bi_size);
	io->operation = operation_of(bio, io->size);
	if (bpf_map_update_elem(&in_flight, &bio, &pending, BPF_ANY)) {
		STBPF_ENTRY(out, ctx);
		stbpf_fail(out, STBPF_FAILED_UNTRACKED);
	}
	return 0;
}

static __always_inline void complete(void *ctx, const struct bio *bio, blk_status_t status)
{
	struct pending *pending = bpf_map_lookup_elem(&in_flight, &bio);
	struct io *io;

	if (!pending)
		return;
	io = &pending->io;
	io->pid = pending->task.pid;
	__builtin_memcpy(io->comm, pending->task.comm, sizeof(io->comm));
	io->status = status;
	io->duration = bpf_ktime_get_ns() - pending->start;
	if (io->duration >= min_duration) {
		STBPF_ENTRY_AS(out, ctx, &pending->task);
		stbpf_emit(out, io);
	}
	if (slow_io && io->duration >= slow_io)
		stbpf_snapshot();
	bpf_map_delete_elem(&in_flight, &bio);
}

struct finished {
	void *ctx;
	const struct bio *bio;
	__u32 bytes;
	blk_status_t status;
};

/* A request may complete in parts, so it takes only the bios that its bytes cover. */
static long complete_next(__u32 index, struct finished *done)
{
	const struct bio *bio = done->bio;
	__u32 size;

	if (!bio)
		return 1;
	size = BPF_CORE_READ(bio, bi_iter.bi_size);
	if (size > done->bytes)
		return 1;
	complete(done->ctx, bio, done->status);
	done->bytes -= size;
	done->bio = BPF_CORE_READ(bio, bi_next);
	return 0;
}

SEC("raw_tp/block_rq_complete")
int BPF_PROG(on_request_done, struct request *request, blk_status_t status, unsigned int bytes)
{
	struct finished done = {ctx, BPF_CORE_READ(request, bio), bytes, status};

	bpf_loop(BIOS_IN_REQUEST_MAX, complete_next, &done, 0);
	return 0;
}

/* Devices that make no requests, such as device-mapper's, complete here. */
SEC("raw_tp/block_bio_complete")
int BPF_PROG(on_bio_done, struct request_queue *queue, struct bio *bio)
{
	complete(ctx, bio, BPF_CORE_READ(bio, bi_status));
	return 0;
}
