/* SPDX-License-Identifier: MIT */
/*
 * Room to build an event that is too large for the BPF stack.
 *
 * An event has a fixed size, and most strings are far shorter than the longest. So a program
 * declares its event twice, with short and with long arrays, and sends the first that fits.
 */
#ifndef SCRATCH_BPF_H
#define SCRATCH_BPF_H

#include <stbpf/stbpf.bpf.h>

#define SHORT_PATH 128
#define LONG_PATH 4096 /* the kernel takes none longer */

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, 32 * 1024);
} scratch SEC(".maps");

/* For one tracepoint's probe alone: the kernel never runs that twice at once on a CPU. */
static __always_inline void *scratch_space(void)
{
	__u32 first = 0;

	return bpf_map_lookup_elem(&scratch, &first);
}

/* Earlier events must not show behind a string's end. `size` is a constant. */
static __always_inline void wipe(void *space, __u32 size)
{
	if (size <= 512)
		__builtin_memset((__u64 *)space, 0, size);
	else /* clang inlines no more than that, but a read that fails leaves zeros */
		bpf_probe_read_kernel(space, size, NULL);
}

#endif /* SCRATCH_BPF_H */
