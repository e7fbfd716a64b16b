/* Writes several records an entry, slowly enough to be preempted between them. */
#include <stbpf/stbpf.bpf.h>

char LICENSE[] SEC("license") = "GPL";
STBPF_MODE(merged);

SEC("uprobe")
int BPF_KPROBE(on_step, __u64 thread, __u64 step, __u64 finished, const char *filling)
{
	__u64 words[3] = {thread, step, finished};

	STBPF_ENTRY(out, ctx);
	stbpf_write(out, words, sizeof(words));
	for (int i = 0; i < 40; i++)
		bpf_ktime_get_ns();
	stbpf_write_user(out, filling, step % 200);
	for (int i = 0; i < 40; i++)
		bpf_ktime_get_ns();
	stbpf_write(out, words, sizeof(words));
	return 0;
}
