/* Copies constants of odd sizes, which clang's BPF back end is apt to get wrong. */
#include <stbpf/stbpf.bpf.h>

char LICENSE[] SEC("license") = "GPL";
STBPF_MODE(merged);

struct three {
	char text[3];
};

struct pair {
	int first;
	int second;
};

STBPF_BEGIN
{
	static const struct three three = {"abc"};

	STBPF_ENTRY(out, ctx);
	stbpf_emit(out, &three);
}

STBPF_END
{
	STBPF_ENTRY(out, ctx);
	stbpf_emit(out, &(struct pair){.first = 1, .second = 2});
	stbpf_write(out, "0123456789abcde", 15);
}
