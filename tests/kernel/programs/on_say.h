/* ON_SAY { ... } runs whenever a target says something, with `ctx`, `address` and `length`. */
#ifndef ON_SAY_H
#define ON_SAY_H

#include <stbpf/stbpf.bpf.h>

#include "talk.h"

#define ON_SAY                                                                       \
	static __always_inline void said(void *ctx, long address, long length);      \
	SEC("raw_tp/sys_enter")                                                      \
	int BPF_PROG(on_say, struct pt_regs *regs, long id)                          \
	{                                                                            \
		if (id == TALK_SYSCALL && stbpf_is_target() &&                       \
		    BPF_CORE_READ(regs, di) == TALK_SAY)                             \
			said(ctx, BPF_CORE_READ(regs, si), BPF_CORE_READ(regs, dx)); \
		return 0;                                                            \
	}                                                                            \
	static __always_inline void said(void *ctx, long address, long length)

#endif /* ON_SAY_H */
