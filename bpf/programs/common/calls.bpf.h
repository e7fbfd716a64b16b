/* SPDX-License-Identifier: MIT */
/* The current system call of an x86-64 task, which may be a 32-bit call. */
#ifndef CALLS_BPF_H
#define CALLS_BPF_H

#include <stbpf/stbpf.bpf.h>

/* A call has its 64-bit number in enum call. One that has none has its 32-bit number plus this. */
#define ONLY_32_BIT 0x20000000
#define TS_COMPAT 0x2

struct signature {
	__u32 name;    /* enum call */
	__u8 count;    /* of arguments */
	__u8 paths[2]; /* which arguments are paths, from 1 */
};

#include "syscall_table.h"

#define LENGTH_OF(array) (sizeof(array) / sizeof((array)[0]))

/* It goes by the call and not by the process: 64-bit code can make 32-bit calls too. */
static __always_inline bool in_32_bit_call(void)
{
	return BPF_CORE_READ(stbpf_current(), thread_info.status) & TS_COMPAT;
}

/* A call that is not in the table has its number for a name. */
static __always_inline struct signature signature_of(__u64 number, bool is_32_bit)
{
	const struct signature *table = is_32_bit ? signatures_32 : signatures_64;

	_Static_assert(sizeof(signatures_32) == sizeof(signatures_64), "one bound does for both");
	stbpf_opaque(number);
	if (number < LENGTH_OF(signatures_64) && (table[number].name || table[number].count))
		return table[number];
	return (struct signature){.name = number, .count = 6};
}

/* The registers still hold the arguments when the call returns, unless it was an exec. */
static __always_inline void read_arguments(__u64 args[6], const struct pt_regs *regs,
					   bool is_32_bit)
{
	struct {
		__u64 bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di;
	} saved;

	bpf_probe_read_kernel(&saved, sizeof(saved), &regs->bp);
	args[0] = is_32_bit ? (__u32)saved.bx : saved.di;
	args[1] = is_32_bit ? (__u32)saved.cx : saved.si;
	args[2] = is_32_bit ? (__u32)saved.dx : saved.dx;
	args[3] = is_32_bit ? (__u32)saved.si : saved.r10;
	args[4] = is_32_bit ? (__u32)saved.di : saved.r8;
	args[5] = is_32_bit ? (__u32)saved.bp : saved.r9;
}

/* 32-bit C libraries make socket calls through socketcall(), with the arguments in memory. */
static __always_inline enum call unwrap_socketcall(__u64 args[6])
{
	/* send and recv go by the names of the calls that have an address as well. */
	static const __u32 wrapped[] = {
		[5] = accept,	[9] = sendto,	[10] = recvfrom, [11] = sendto,	  [12] = recvfrom,
		[16] = sendmsg, [17] = recvmsg, [18] = accept4,	 [19] = recvmmsg, [20] = sendmmsg,
	};
	const __u32 *words = (const __u32 *)args[1];
	__u64 which = args[0];

	stbpf_opaque(which);
	if (which >= LENGTH_OF(wrapped) || !wrapped[which])
		return socketcall;
	for (int index = 0; index < 6; index++) {
		__u32 word;

		bpf_probe_read_user(&word, sizeof(word), words + index);
		args[index] = word;
	}
	return wrapped[which];
}

/* The current task's open file with that descriptor, or null. */
static __always_inline struct file *file_of(__u32 descriptor)
{
	struct fdtable *table = BPF_CORE_READ(stbpf_current(), files, fdt);
	struct file *file = NULL;

	if (descriptor < BPF_CORE_READ(table, max_fds))
		bpf_probe_read_kernel(&file, sizeof(file), BPF_CORE_READ(table, fd) + descriptor);
	return file;
}

#endif /* CALLS_BPF_H */
