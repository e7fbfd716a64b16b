/* Calls that a probe makes with stbpf_printf and its test with the C library. */
CASE("no arguments, 100%%")
CASE("%d %i %u %x %X %o", -1, -2147483647 - 1, 4294967295U, 0xabcU, 0xabcU, 8U)
CASE("%ld %lu %llx %zu %jd", -9223372036854775807L - 1, ~0UL, 1ULL << 63, sizeof(long), 7L)
/* These are too wide on purpose: C cuts them. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat"
CASE("%hhd %hhu %hd %hu", 200, 300, 40000, 70000)
#pragma GCC diagnostic pop
CASE("%d %d %d %c", (signed char)-3, (unsigned short)65535, (bool)5, 'q')
CASE("[%8d] [%-8d] [%08d] [%+d] [% d] [%.5d] [%#x] [%#o]", 42, 42, -42, 42, 42, 42, 42U, 42U)
CASE("[%*d] [%*d] [%.*d] [%*.*s]", 6, 1, -6, 2, 4, 3, 7, 2, "abc")
CASE("[%s] [%10s] [%-10s] [%.2s] [%.0s] [%s] [%.*s]", "one", "two", "three", "four", "five", "", -1,
     "six")
CASE("%d %d %d %d %d %d %d %d %d %d %d %d", 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12)
CASE("%s%s%s%s%s%s%s%s%s%s%s%s", "a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l")
CASE("%p %s", (void *)0x1234, "after")
