/* SPDX-License-Identifier: MIT */
/*
 * Process channels: a program's own entries, on the same timeline as the kernel's.
 *
 * Under `stbpf run` or `stbpf record` with `-- COMMAND`, each call below makes one entry. At any
 * other time it is one branch, and its arguments are not evaluated.
 *
 * The calls keep errno and are no cancellation points. All but stbpf_channel_printf() may be made
 * from signal handlers. An entry that cannot be kept is counted as lost.
 */
#ifndef STBPF_CHANNEL_H
#define STBPF_CHANNEL_H

#include <stddef.h>
#include <stdint.h>

/* Whether stbpf is recording, to guard work that only an entry needs. */
#define stbpf_channel_enabled() \
	(__builtin_expect(__atomic_load_n(&stbpf_channel_on, __ATOMIC_RELAXED), 0) != 0)

/* A C string, as it is: no newline is added. */
#define stbpf_channel_text(text) STBPF_IF_RECORDING(stbpf_channel_put_text(text))

/* Text that the C library formats, in this process. */
#define stbpf_channel_printf(...) STBPF_IF_RECORDING(stbpf_channel_put_printf(__VA_ARGS__))

/* Exactly these bytes. */
#define stbpf_channel_write(data, size) STBPF_IF_RECORDING(stbpf_channel_put_bytes(data, size))

/* stbpf_channel_words(type, word...): an event type and 0 to 16 signed 64-bit words. */
#define stbpf_channel_words(...) STBPF_IF_RECORDING(STBPF_PUT_WORDS(__VA_ARGS__))

/* The same, with the words in an array of int64_t. */
#define stbpf_channel_word_array(type, words, count) \
	STBPF_IF_RECORDING(stbpf_channel_put_words(type, words, count))

/* Spans nest within a thread. */
#define stbpf_channel_span_begin(name) STBPF_IF_RECORDING(stbpf_channel_put_span_begin(name))
#define stbpf_channel_span_end() STBPF_IF_RECORDING(stbpf_channel_put_span_end())

#define stbpf_channel_counter(name, value) \
	STBPF_IF_RECORDING(stbpf_channel_put_counter(name, value))

/*
 * Does now what this thread's first entry would do: the system calls that join the capture. Call
 * it before a seccomp filter or a stretch that must not wait.
 */
#define stbpf_channel_prepare() STBPF_IF_RECORDING(stbpf_channel_prepare_thread())

#define STBPF_CHANNEL_WORDS_MAX 16

/* The rest serves the macros above. Do not use it directly. */

#define STBPF_IF_RECORDING(call) (stbpf_channel_enabled() ? (call) : (void)0)

#ifdef __cplusplus
extern "C" {
#endif

/* Each executable and shared library has its own copy, so the test needs no indirection. */
#pragma GCC visibility push(hidden)

extern int stbpf_channel_on;

void stbpf_channel_put_text(const char *text);
void stbpf_channel_put_printf(const char *format, ...) __attribute__((format(printf, 1, 2)));
void stbpf_channel_put_bytes(const void *data, size_t size);
void stbpf_channel_put_words(uint32_t type, const int64_t *words, size_t count);
void stbpf_channel_put_span_begin(const char *name);
void stbpf_channel_put_span_end(void);
void stbpf_channel_put_counter(const char *name, int64_t value);
void stbpf_channel_prepare_thread(void);

#pragma GCC visibility pop

#ifdef __cplusplus
}

namespace stbpf
{

/* A span that ends with the enclosing scope. */
class ChannelSpan
{
      public:
	explicit ChannelSpan(const char *name)
	{
		stbpf_channel_span_begin(name);
	}
	~ChannelSpan()
	{
		stbpf_channel_span_end();
	}
	ChannelSpan(const ChannelSpan &) = delete;
	ChannelSpan &operator=(const ChannelSpan &) = delete;
};

template <typename Type, typename... Words> void channel_put_words(Type type, Words... words)
{
	static_assert(sizeof...(words) <= STBPF_CHANNEL_WORDS_MAX, "at most 16 words");
	/* One more, because an array may not be empty. */
	const int64_t values[] = {static_cast<int64_t>(words)..., 0};

	stbpf_channel_put_words(static_cast<uint32_t>(type), values, sizeof...(words));
}

} // namespace stbpf

#define STBPF_PUT_WORDS(...) ::stbpf::channel_put_words(__VA_ARGS__)
#else
#define STBPF_PUT_WORDS(...)                                                                       \
	__extension__({                                                                            \
		const int64_t stbpf_values[] = {__VA_ARGS__};                                      \
		enum {                                                                             \
			STBPF_COUNT = sizeof(stbpf_values) / sizeof(int64_t) - 1                   \
		};                                                                                 \
		_Static_assert(STBPF_COUNT <= STBPF_CHANNEL_WORDS_MAX, "at most 16 words");        \
		stbpf_channel_put_words((uint32_t)stbpf_values[0], stbpf_values + 1, STBPF_COUNT); \
	})
#endif

#endif /* STBPF_CHANNEL_H */
