/* SPDX-License-Identifier: MIT */
/* Records of plain bytes. Include <stbpf/stbpf.bpf.h> instead. */
#ifndef STBPF_WRITE_BPF_H
#define STBPF_WRITE_BPF_H

#include <stbpf/entry.bpf.h>

/*
 * Appends `len` bytes of kernel or BPF memory; `len` may vary at run time. If they cannot be read
 * or do not fit, the whole entry is lost, and counted.
 */
#define stbpf_write(out, ptr, len) \
	stbpf_copy_record(out, STBPF_TAG_BYTES, (const void *)(ptr), len, STBPF_OWN_SIZE(ptr))

/* The same for the current task's memory. A page that is not in memory cannot be read. */
#define stbpf_write_user(out, ptr, len) \
	stbpf_read_record(out, STBPF_TAG_BYTES, (const void *)(ptr), len, STBPF_SPACE_USER)

/* How many bytes at `ptr` are known to belong to one of the program's own variables. */
#define STBPF_OWN_SIZE(ptr) __builtin_object_size((const void *)(ptr), 2)

/* Above this a helper call is quicker than a copy, and clang may refuse to inline one. */
#define STBPF_PLAIN_COPY_MAX 128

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

/* `own_size` is STBPF_OWN_SIZE(from). Within it no read can fault, so none needs a helper. */
static __always_inline void stbpf_copy_record(struct stbpf_entry *out, __u16 tag, const void *from,
					      __u64 size, __u64 own_size)
{
	__u8 *to;

	if (!__builtin_constant_p(size) || size > own_size || size > STBPF_PLAIN_COPY_MAX) {
		stbpf_read_record(out, tag, from, size, STBPF_SPACE_KERNEL);
		return;
	}
	to = stbpf_record(out, tag, size);
	if (to)
		__builtin_memcpy(STBPF_AS_IF_ALIGNED(__u64, to), from, size);
}

#endif /* STBPF_WRITE_BPF_H */
