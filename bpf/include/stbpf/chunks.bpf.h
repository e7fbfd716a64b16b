/* SPDX-License-Identifier: MIT */
/* User buffers that are larger than an entry. Include <stbpf/stbpf.bpf.h> instead. */
#ifndef STBPF_CHUNKS_BPF_H
#define STBPF_CHUNKS_BPF_H

#include <stbpf/emit.bpf.h>

#define STBPF_CHUNK_MAX (32 * 1024)
/* The most that one call sends, which is more than one system call moves. */
#define STBPF_CHUNKS_SIZE_MAX (4ULL << 30)
/* No machine has smaller pages. */
#define STBPF_PAGE_SIZE 4096

/* The event before each chunk's bytes. Exact output leaves it out. */
struct stbpf_chunk {
	__u64 call;
	__u64 offset; /* of the chunk in the call */
	__u64 size;
};

struct stbpf_chunks {
	void *ctx;
	__u64 call;
	__u64 origin; /* the address of offset 0 */
	__u64 next;
	__u64 end;
	__u64 doubt_end; /* a page before this could not be read, so pages go one at a time */
	__u64 gap_end;	 /* of the last page that was lost */
	__u64 probe;
};

/* Sends `size` bytes in an entry of their own. If they cannot be read, gives false. */
static __always_inline bool stbpf_send_chunk(const struct stbpf_chunks *chunks, __u64 size,
					     bool count_failure)
{
	struct stbpf_chunk chunk = {chunks->call, chunks->next - chunks->origin, size};
	__u8 *data;

	STBPF_ENTRY(out, chunks->ctx);
	out->probe = chunks->probe;
	stbpf_emit(out, &chunk);
	data = stbpf_record(out, STBPF_TAG_BYTES, size);
	if (!data || !bpf_probe_read_user(data, stbpf_at_most(size, STBPF_CHUNK_MAX),
					  (const void *)chunks->next))
		return true;
	if (count_failure)
		stbpf_fail(out, STBPF_FAILED_UNREADABLE);
	else
		stbpf_extend(out, -(2 * sizeof(struct stbpf_record_header) + sizeof(chunk) + size));
	return false;
}

static __attribute__((unused)) long stbpf_next_chunk(__u32 index, struct stbpf_chunks *chunks)
{
	bool by_page = chunks->next < chunks->doubt_end;
	__u64 most = by_page ? STBPF_PAGE_SIZE - chunks->next % STBPF_PAGE_SIZE : STBPF_CHUNK_MAX;
	__u64 size = chunks->end - chunks->next;

	if (size > most)
		size = most;
	if (!size)
		return 1;
	if (stbpf_send_chunk(chunks, size, by_page && chunks->next != chunks->gap_end)) {
		chunks->next += size;
	} else if (by_page) {
		chunks->next += size;
		chunks->gap_end = chunks->next;
	} else {
		chunks->doubt_end = chunks->next + size;
	}
	return 0;
}

/*
 * Sends `size` bytes of the current task's memory, if it is a target, in as many entries as it
 * takes. Each has a struct stbpf_chunk, whose offsets count on from `offset`, and then its bytes.
 * Each run of pages that are not in memory counts as one lost entry, and the rest is still sent.
 */
static __always_inline void stbpf_write_chunks(void *ctx, __u64 call, __u64 offset,
					       const void *buffer, __u64 size)
{
	struct stbpf_chunks chunks = {
		.ctx = ctx, .call = call, .probe = stbpf_mark(STBPF_MARK_ENTRY)};

	if (!size || !stbpf_is_target())
		return;
	/*
	 * An older verifier follows one turn of a loop, and deletes the code which that turn cannot
	 * reach. So whatever changes must start as a value that it does not know.
	 */
	bpf_probe_read_kernel(&chunks.next, sizeof(chunks.next), &buffer);
	chunks.origin = chunks.next - offset;
	chunks.end = chunks.next + size;
	chunks.doubt_end = chunks.next;
	chunks.gap_end = chunks.next - 1;
	if (size > STBPF_CHUNKS_SIZE_MAX || chunks.end < chunks.next) {
		STBPF_ENTRY(out, ctx);
		stbpf_fail(out, STBPF_FAILED_TOO_LARGE);
		return;
	}
	/* A page takes at most two turns. */
	bpf_loop(2 * (STBPF_CHUNKS_SIZE_MAX / STBPF_PAGE_SIZE + 2), stbpf_next_chunk, &chunks, 0);
}

#endif /* STBPF_CHUNKS_BPF_H */
