/* A byte for each hit of a user probe. */
#include <stbpf/stbpf.bpf.h>

char LICENSE[] SEC("license") = "GPL";
STBPF_MODE(merged);

SEC("uprobe")
int on_hit(void *ctx)
{
	char hit = '!';

	STBPF_ENTRY(out, ctx);
	stbpf_write(out, &hit, 1);
	return 0;
}
