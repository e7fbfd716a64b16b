/* SPDX-License-Identifier: MIT */
/* Records of plain bytes. Include <stbpf/stbpf.bpf.h> instead. */
#ifndef STBPF_WRITE_BPF_H
#define STBPF_WRITE_BPF_H

#include <stbpf/entry.bpf.h>
#include <stbpf/macros.bpf.h>

/*
 * Appends `len` bytes of kernel or BPF memory; `len` may vary at run time. If they cannot be read
 * or do not fit, the whole entry is lost, and counted.
 */
#define stbpf_write(out, ptr, len) stbpf_copy_record(out, STBPF_TAG_BYTES, STBPF_ADDRESS(ptr), len)

/* The same for the current task's memory. A page that is not in memory cannot be read. */
#define stbpf_write_user(out, ptr, len) \
	stbpf_read_record(out, STBPF_TAG_BYTES, (const void *)(ptr), len, STBPF_SPACE_USER)

/* Above this a helper call is quicker than a copy. */
#define STBPF_PLAIN_COPY_MAX 128

/* Whether the bytes are few, and lie in a variable of the program, where no read can fault. */
static __always_inline bool stbpf_is_plain(const void *from, __u64 size)
{
	return __builtin_constant_p(size) && size <= STBPF_PLAIN_COPY_MAX &&
	       size <= __builtin_object_size(from, 2);
}

/*
 * Copies what stbpf_is_plain() allows, a word at a time. One memcpy from a constant would leave
 * its loads to clang's BPF back end, which may delete the stores before them as it folds them.
 */
static __always_inline void stbpf_copy_plain(__u8 *to, const void *from, __u64 size)
{
#define STBPF_COPY(type, at) \
	__builtin_memcpy(STBPF_AS_IF_ALIGNED(type, to + (at)), from + (at), sizeof(type))
#pragma unroll
	for (__u64 at = 0; at < STBPF_PLAIN_COPY_MAX; at += 8) {
		if (at + 8 <= size)
			STBPF_COPY(__u64, at);
	}
	if (size & 4)
		STBPF_COPY(__u32, size & ~7);
	if (size & 2)
		STBPF_COPY(__u16, size & ~3);
	if (size & 1)
		STBPF_COPY(__u8, size & ~1);
#undef STBPF_COPY
}

/* Gives 0, or a negative error with the destination zeroed. */
static __always_inline long stbpf_read(void *to, __u32 size, const void *from,
				       enum stbpf_space space)
{
	if (space == STBPF_SPACE_USER)
		return bpf_probe_read_user(to, size, from);
	return bpf_probe_read_kernel(to, size, from);
}

static __always_inline void stbpf_read_record(struct stbpf_entry *out, __u16 tag, const void *from,
					      __u64 size, enum stbpf_space space)
{
	__u8 *to;

	if (!__builtin_constant_p(size))
		stbpf_opaque(size);
	if (size > STBPF_ENTRY_MAX) {
		stbpf_fail(out, STBPF_FAILED_TOO_LARGE);
		return;
	}
	to = stbpf_record(out, tag, size);
	/* The helpers refuse a null pointer even when there is nothing to read. */
	if (to && size && stbpf_read(to, stbpf_at_most(size, STBPF_ENTRY_MAX), from, space))
		stbpf_fail(out, STBPF_FAILED_UNREADABLE);
}

static __always_inline void stbpf_copy_record(struct stbpf_entry *out, __u16 tag, const void *from,
					      __u64 size)
{
	__u8 *to;

	if (!stbpf_is_plain(from, size)) {
		stbpf_read_record(out, tag, from, size, STBPF_SPACE_KERNEL);
		return;
	}
	to = stbpf_record(out, tag, size);
	if (to)
		stbpf_copy_plain(to, from, size);
}

#endif /* STBPF_WRITE_BPF_H */
