/* SPDX-License-Identifier: MIT */
/* What the output calls learn about their arguments. Include <stbpf/stbpf.bpf.h> instead. */
#ifndef STBPF_MACROS_BPF_H
#define STBPF_MACROS_BPF_H

#include <stbpf/base.bpf.h>
#include <stbpf/sites.h>

#define STBPF_JOIN(first, second) STBPF_JOIN_EXPANDED(first, second)
#define STBPF_JOIN_EXPANDED(first, second) first##second

/* clang-format off */
#define STBPF_PICK(_, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, picked, ...) picked
#define STBPF_COUNT(...) \
	STBPF_PICK(, ##__VA_ARGS__, 20, 19, 18, 17, 16, 15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0)

/* Expands to f(left, x) for each argument x. `left` counts x and those after it. */
#define STBPF_EACH(f, ...) STBPF_JOIN(STBPF_EACH_, STBPF_COUNT(__VA_ARGS__))(f, ##__VA_ARGS__)
#define STBPF_EACH_0(f, ...)
#define STBPF_EACH_1(f, x) f(1, x)
#define STBPF_EACH_2(f, x, ...) f(2, x) STBPF_EACH_1(f, __VA_ARGS__)
#define STBPF_EACH_3(f, x, ...) f(3, x) STBPF_EACH_2(f, __VA_ARGS__)
#define STBPF_EACH_4(f, x, ...) f(4, x) STBPF_EACH_3(f, __VA_ARGS__)
#define STBPF_EACH_5(f, x, ...) f(5, x) STBPF_EACH_4(f, __VA_ARGS__)
#define STBPF_EACH_6(f, x, ...) f(6, x) STBPF_EACH_5(f, __VA_ARGS__)
#define STBPF_EACH_7(f, x, ...) f(7, x) STBPF_EACH_6(f, __VA_ARGS__)
#define STBPF_EACH_8(f, x, ...) f(8, x) STBPF_EACH_7(f, __VA_ARGS__)
#define STBPF_EACH_9(f, x, ...) f(9, x) STBPF_EACH_8(f, __VA_ARGS__)
#define STBPF_EACH_10(f, x, ...) f(10, x) STBPF_EACH_9(f, __VA_ARGS__)
#define STBPF_EACH_11(f, x, ...) f(11, x) STBPF_EACH_10(f, __VA_ARGS__)
#define STBPF_EACH_12(f, x, ...) f(12, x) STBPF_EACH_11(f, __VA_ARGS__)
#define STBPF_EACH_13(f, x, ...) f(13, x) STBPF_EACH_12(f, __VA_ARGS__)
#define STBPF_EACH_14(f, x, ...) f(14, x) STBPF_EACH_13(f, __VA_ARGS__)
#define STBPF_EACH_15(f, x, ...) f(15, x) STBPF_EACH_14(f, __VA_ARGS__)
#define STBPF_EACH_16(f, x, ...) f(16, x) STBPF_EACH_15(f, __VA_ARGS__)
#define STBPF_EACH_17(f, x, ...) f(17, x) STBPF_EACH_16(f, __VA_ARGS__)
#define STBPF_EACH_18(f, x, ...) f(18, x) STBPF_EACH_17(f, __VA_ARGS__)
#define STBPF_EACH_19(f, x, ...) f(19, x) STBPF_EACH_18(f, __VA_ARGS__)
#define STBPF_EACH_20(f, x, ...) f(20, x) STBPF_EACH_19(f, __VA_ARGS__)
/* clang-format on */

/* The type that `x` has as the argument of a variadic function. */
#define STBPF_PROMOTED(x) typeof(1 ? (x) : (x))
#define STBPF_IS_POINTER(x) (__builtin_classify_type(x) == __builtin_classify_type((void *)0))
#define STBPF_IS_INTEGER(x)                                                      \
	(__builtin_classify_type(1 ? (x) : (x)) == __builtin_classify_type(0) && \
	 sizeof(STBPF_PROMOTED(x)) <= sizeof(__u64))

/* The type of `x` if `condition` holds. Otherwise `x` may be something that has no size. */
#define STBPF_TYPE_IF(condition, x) typeof(__builtin_choose_expr(condition, x, 0))
#define STBPF_FITS_CHARS(x, count)                                                           \
	(__builtin_types_compatible_p(STBPF_TYPE_IF(STBPF_IS_POINTER(x), x), char[count]) || \
	 __builtin_types_compatible_p(STBPF_TYPE_IF(STBPF_IS_POINTER(x), x), __u8[count]))

#define STBPF_IS_VOLATILE(ptr) \
	_Generic(1 ? __builtin_choose_expr(STBPF_IS_POINTER(ptr), ptr, "") : (const void *)1, \
		const volatile void *: true, default: false)

/* A plain cast would let clang read a parameter's default, and miss what --set gave it. */
#define STBPF_ADDRESS(ptr)                                       \
	({                                                       \
		const void *stbpf_address = (const void *)(ptr); \
                                                                 \
		if (STBPF_IS_VOLATILE(ptr))                      \
			stbpf_opaque(stbpf_address);             \
		stbpf_address;                                   \
	})

/* The size of an array of characters. 0 for other things, and for a flexible array of any age. */
#define STBPF_ARRAY_SIZE(x) STBPF_SIZE_IF(STBPF_FITS_CHARS(x, ) && !STBPF_FITS_CHARS(x, 1), x)
#define STBPF_SIZE_IF(condition, x) ((condition) ? sizeof(STBPF_TYPE_IF(condition, x)) : 0)

/* Without SEC()'s `used`, so that a call that is optimised away takes its site with it. */
#define STBPF_SITE_SECTION __attribute__((section(STBPF_SITES_SECTION)))
#define STBPF_SITE_TEXT(format) __FILE__ "\0" format
#define STBPF_SITE(site_kind, arguments, format)                             \
	{                                                                    \
		.kind = (site_kind), .count = (arguments), .line = __LINE__, \
		.text_size = sizeof(STBPF_SITE_TEXT(format)) - 1             \
	}

#endif /* STBPF_MACROS_BPF_H */
