/* SPDX-License-Identifier: MIT */
/* Records of a call's arguments: formatted, or as words. Include <stbpf/stbpf.bpf.h> instead. */
#ifndef STBPF_PRINTF_BPF_H
#define STBPF_PRINTF_BPF_H

#include <stbpf/sources.bpf.h>

/*
 * Appends up to 12 integers and pointers, to be formatted in user space. `format` is a literal,
 * which `stbpf build` checks against them. %s, %m and %M read kernel or BPF memory, unless their
 * argument is marked with stbpf_user().
 */
#define stbpf_printf(out, format, ...)                                                          \
	({                                                                                      \
		enum {                                                                          \
			stbpf_arguments = STBPF_COUNT(__VA_ARGS__)                              \
		};                                                                              \
		_Static_assert(stbpf_arguments <= STBPF_PRINTF_ARGUMENTS_MAX,                   \
			       "stbpf_printf takes at most 12 arguments");                      \
		STBPF_EACH(STBPF_EVALUATE, ##__VA_ARGS__)                                       \
		static const volatile struct {                                                  \
			struct stbpf_printf_site plan;                                          \
			char text[sizeof(STBPF_SITE_TEXT(format))];                             \
		} stbpf_site STBPF_SITE_SECTION = {                                             \
			{STBPF_SITE(STBPF_SITE_PRINTF, stbpf_arguments, format),                \
			 {STBPF_EACH(STBPF_DESCRIBE, ##__VA_ARGS__)}},                          \
			STBPF_SITE_TEXT(format),                                                \
		};                                                                              \
		struct stbpf_entry *stbpf_out = (out);                                          \
		__u64 *stbpf_words = (__u64 *)stbpf_record(stbpf_out, stbpf_site.plan.site.tag, \
							   stbpf_arguments * sizeof(__u64));    \
                                                                                                \
		if (stbpf_words) {                                                              \
			STBPF_EACH(STBPF_PUT_WORD, ##__VA_ARGS__)                               \
			STBPF_EACH(STBPF_FOLLOW, ##__VA_ARGS__)                                 \
		}                                                                               \
	})

#define STBPF_WORDS_MAX 16

/* Appends a 32-bit event type and up to 16 integers or pointers, each as a signed 64-bit word. */
#define stbpf_binary_write(out, type, ...)                                                        \
	({                                                                                        \
		enum {                                                                            \
			stbpf_arguments = STBPF_COUNT(__VA_ARGS__)                                \
		};                                                                                \
		_Static_assert(stbpf_arguments <= STBPF_WORDS_MAX,                                \
			       "stbpf_binary_write takes at most 16 words");                      \
		__u32 stbpf_type = (type);                                                        \
		STBPF_EACH(STBPF_EVALUATE, ##__VA_ARGS__)                                         \
		__u8 *stbpf_data = stbpf_record(out, STBPF_TAG_WORDS,                             \
						sizeof(__u32) + stbpf_arguments * sizeof(__u64)); \
                                                                                                  \
		if (stbpf_data) {                                                                 \
			__u64 *stbpf_words __attribute__((unused)) =                              \
				(__u64 *)(stbpf_data + sizeof(__u32));                            \
                                                                                                  \
			STBPF_STORE(__u32, stbpf_data, stbpf_type);                               \
			STBPF_EACH(STBPF_PUT_WORD, ##__VA_ARGS__)                                 \
		}                                                                                 \
	})

/* The steps of those two, for one argument. */

#define STBPF_EVALUATE(left, x)                                      \
	STBPF_PROMOTED(x) stbpf_value_##left = (x);                  \
	_Static_assert(STBPF_IS_POINTER(stbpf_value_##left) ||       \
			       STBPF_IS_INTEGER(stbpf_value_##left), \
		       "an argument must be a pointer, or an integer of up to 64 bits");

#define STBPF_DESCRIBE(left, x) \
	{.array_size = STBPF_ARRAY_SIZE(x), .type = STBPF_ARGUMENT_TYPE(stbpf_value_##left)},

#define STBPF_ARGUMENT_TYPE(value)                                               \
	(STBPF_SPACE_OF(value) == STBPF_SPACE_USER ? STBPF_ARGUMENT_USER_POINTER \
	 : STBPF_IS_POINTER(value)		   ? STBPF_ARGUMENT_POINTER      \
	 : sizeof(value) > sizeof(int)		   ? STBPF_ARGUMENT_LONG         \
						   : STBPF_ARGUMENT_INT)

#define STBPF_PUT_WORD(left, x) stbpf_words[stbpf_arguments - left] = (__u64)stbpf_value_##left;

#define STBPF_FOLLOW(left, x)                                                  \
	if (STBPF_IS_POINTER(stbpf_value_##left))                              \
		stbpf_follow_pointer(stbpf_out, &stbpf_site.plan, stbpf_words, \
				     stbpf_arguments - left, STBPF_SPACE_OF(stbpf_value_##left));

/* If the format wants what an argument points to, appends that, and says so in its slot. */
static __always_inline void stbpf_follow_pointer(struct stbpf_entry *out,
						 const volatile struct stbpf_printf_site *plan,
						 __u64 *slots, int index, enum stbpf_space space)
{
	const volatile struct stbpf_argument *argument = &plan->arguments[index];
	struct stbpf_source source;
	__u8 reading = argument->reading;

	if (reading == STBPF_READ_NOTHING)
		return;
	/* Read back, so that twelve values need not wait on the BPF stack. */
	source.address = (const void *)STBPF_ONCE(slots[index]);
	source.length = argument->length;
	if (index && argument->length_from_previous)
		source.length = STBPF_ONCE(slots[index - 1]);
	source.array_size = argument->array_size;
	source.reading = reading;
	source.space = space;
	slots[index] = stbpf_append_source(STBPF_LEND(out), &source);
	stbpf_grow_record((__u8 *)slots, slots[index]);
}

#endif /* STBPF_PRINTF_BPF_H */
