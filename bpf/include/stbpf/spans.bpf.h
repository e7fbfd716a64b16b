/* SPDX-License-Identifier: MIT */
/* Marks on the timeline of the entry's thread. Include <stbpf/stbpf.bpf.h> instead. */
#ifndef STBPF_SPANS_BPF_H
#define STBPF_SPANS_BPF_H

#include <stbpf/sources.bpf.h>

/* A name is a literal, or any string that %s would take. */
#define stbpf_span_begin(out, name) \
	((void)stbpf_named_record(out, STBPF_TAG_SPAN_BEGIN, 0, STBPF_NAME(name)))

/* Ends the thread's innermost span. */
static __always_inline void stbpf_span_end(struct stbpf_entry *out)
{
	stbpf_record(out, STBPF_TAG_SPAN_END, 0);
}

#define stbpf_counter(out, name, value)                                                      \
	({                                                                                   \
		__s64 stbpf_value = (value);                                                 \
		__u8 *stbpf_data = stbpf_named_record(out, STBPF_TAG_COUNTER, sizeof(__s64), \
						      STBPF_NAME(name));                     \
                                                                                             \
		if (stbpf_data)                                                              \
			STBPF_STORE(__s64, stbpf_data, stbpf_value);                         \
	})

#define STBPF_NAME(name)                              \
	((struct stbpf_source){                       \
		.address = STBPF_ADDRESS(name),       \
		.length = STBPF_NO_LENGTH,            \
		.array_size = STBPF_ARRAY_SIZE(name), \
		.reading = STBPF_READ_STRING,         \
		.space = STBPF_SPACE_OF(name),        \
	})

/* Appends a record of `size` bytes to fill, and a name after them. Null as for stbpf_record(). */
static __always_inline __u8 *stbpf_named_record(struct stbpf_entry *out, __u16 tag, __u32 size,
						struct stbpf_source name)
{
	__u64 length = __builtin_strlen(name.address);
	__u8 *data;

	if (__builtin_constant_p(length) && length <= STBPF_PLAIN_COPY_MAX) {
		data = stbpf_record(out, tag, size + length);
		if (data)
			stbpf_copy_plain(data + size, name.address, length);
		return data;
	}
	data = stbpf_record(out, tag, size);
	if (data)
		stbpf_grow_record(data, stbpf_append_source(STBPF_LEND(out), &name));
	return data;
}

#endif /* STBPF_SPANS_BPF_H */
