/* Writes its parameters: four 64-bit numbers, then the word. */
#include <stbpf/stbpf.bpf.h>

char LICENSE[] SEC("license") = "GPL";
STBPF_MODE(merged);

enum colour {
	RED,
	GREEN,
	BLUE = 7
};

const volatile __s8 small = 1;
const volatile __u64 large = 2;
const volatile bool flag;
const volatile enum colour colour = GREEN;
const volatile char word[8] = "none";

STBPF_BEGIN
{
	__s64 numbers[4] = {small, (__s64)large, flag, colour};

	STBPF_ENTRY(out, ctx);
	stbpf_write(out, numbers, sizeof(numbers));
	for (__u32 i = 0; i < sizeof(word); i++) {
		char letter = word[i];

		stbpf_write(out, &letter, 1);
	}
}
