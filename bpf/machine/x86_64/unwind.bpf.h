/* SPDX-License-Identifier: MIT */
#ifndef STBPF_X86_64_UNWIND_BPF_H
#define STBPF_X86_64_UNWIND_BPF_H

#include "../../loader/unwind_state.bpf.h"

#define STBPF_RED_ZONE 128
#define STBPF_KERNEL_STACK_SIZE (16 * 1024)
#define STBPF_CHECKS_MAX 3

/*
 * Sets what tells one state of an address space from any other. The first number is never used
 * again. The second counts TLB flushes, and code that has run cannot be unmapped without one.
 */
static __always_inline void stbpf_read_address_space(struct stbpf_walk *walk, struct mm_struct *mm,
						     bool is_typed)
{
	walk->address_space = STBPF_READ_MEMBER(is_typed, mm, context.ctx_id);
	walk->stamp = STBPF_READ_MEMBER(is_typed, mm, context.tlb_gen.counter);
}

/* For a kernel with no BTF, which has no helper for it. With FRED, two words are above them. */
static __always_inline void stbpf_find_user_registers(struct stbpf_walk *walk)
{
	struct pt_regs *regs = &walk->regs;
	void *place =
		BPF_CORE_READ(stbpf_current(), stack) + STBPF_KERNEL_STACK_SIZE - sizeof(*regs);

	bpf_probe_read_kernel(regs, sizeof(*regs), place);
	if ((__u16)regs->cs != STBPF_USER_CS && (__u16)regs->cs != STBPF_USER32_CS)
		bpf_probe_read_kernel(regs, sizeof(*regs), place - 16);
}

static __always_inline void stbpf_take_registers(struct stbpf_walk *walk)
{
	bool narrow = stbpf_word_size(&walk->regs) == 4;
	__u64 mask = narrow ? 0xffffffff : ~0ULL;

	walk->returned = stbpf__after_return(&walk->after);
	if (walk->returned) {
		walk->regs.ip = walk->after.ip;
		walk->regs.sp = walk->after.sp;
		walk->regs.bp = walk->after.bp;
	}
	walk->word_size = narrow ? 4 : 8;
	walk->word_mask = mask;
	walk->pc = walk->regs.ip;
	walk->sp = walk->regs.sp & mask;
	walk->fp = (struct stbpf_register){walk->regs.bp & mask};
	walk->base =
		(struct stbpf_register){walk->regs.bx & mask, walk->returned ? STBPF_NOWHERE : 0};
}

/* Puts the task's registers in walk->copy, in DWARF's order. */
__noinline int stbpf_number_registers(struct stbpf_walk *walk)
{
	const struct pt_regs *regs;
	__u64 *to;

	if (!walk)
		return 0;
	regs = &walk->regs;
	to = walk->copy.registers;
	to[0] = regs->ax, to[3] = regs->bx;
	if (walk->word_size == 4) {
		to[1] = regs->cx, to[2] = regs->dx, to[4] = regs->sp, to[5] = regs->bp;
		to[6] = regs->si, to[7] = regs->di, to[8] = regs->ip;
		/* Or clang shares loads between the branches, which CO-RE cannot relocate. */
		asm volatile("" ::: "memory");
		return 0;
	}
	to[1] = regs->dx, to[2] = regs->cx, to[4] = regs->si, to[5] = regs->di;
	to[6] = regs->bp, to[7] = regs->sp, to[8] = regs->r8, to[9] = regs->r9;
	to[10] = regs->r10, to[11] = regs->r11, to[12] = regs->r12, to[13] = regs->r13;
	to[14] = regs->r14, to[15] = regs->r15, to[16] = regs->ip;
	return 0;
}

/* Whether the word at the top of the stack was pushed by a direct call of `pc`. */
static __always_inline bool stbpf_was_just_called(struct stbpf_walk *walk, __u64 pc)
{
	__u64 from = 0, code;

	if (bpf_probe_read_user(&from, sizeof(from), (void *)stbpf_task_sp(walk)))
		return false;
	from &= walk->word_mask;
	/* 32-bit code calls the next instruction to learn its own address. */
	return from != pc &&
	       !bpf_probe_read_user(&code, sizeof(code), (void *)from - sizeof(code)) &&
	       stbpf_direct_callee(from, code) == pc;
}

/* Whether only checks lie between `pc` and a prologue or a return. */
static __always_inline bool stbpf_is_outside_frame(__u64 pc, __u32 *code, __u64 word_size)
{
#pragma unroll
	for (int passed = 0; passed <= STBPF_CHECKS_MAX; passed++) {
		int length = stbpf_length_of_check(*code);

		if (stbpf_sets_frame_pointer(*code, word_size) || (*code & 0xfe) == 0xc2)
			return true;
		if (!length || word_size != 8)
			break;
		pc += length;
		bpf_probe_read_user(code, sizeof(*code), (void *)pc);
	}
	return false;
}

/* glibc ends its table before clone and clone3, since parent and child differ there. 0 elsewhere.
 */
static __always_inline __u32 stbpf_guess_rule_in_call(const struct stbpf_walk *walk)
{
	if ((walk->regs.orig_ax != 56 && walk->regs.orig_ax != 435) || walk->word_size != 8)
		return 0;
	return walk->regs.ax ? STBPF_RULE(STBPF_RULE_SP, 0, 0, 8) : STBPF_RULE_OUTERMOST;
}

/*
 * A rule for the first frame, for code that has no table: at these few places the frame pointer
 * is still, or again, the caller's. 0 anywhere else.
 */
__noinline __u32 stbpf_guess_rule(struct stbpf_walk *walk)
{
	__u32 code = 0, in_call;
	__u64 word;

	if (!walk || walk->returned)
		return 0;
	word = walk->word_size;
	in_call = stbpf_guess_rule_in_call(walk);
	bpf_probe_read_user(&code, sizeof(code), (void *)walk->regs.ip);
	if (in_call && (code & 0xffffff) == 0xc08548)
		return in_call;
	/* The table of a signal's trampoline ends with its call, of rt_sigreturn. */
	if (walk->regs.orig_ax == 15 && word == 8)
		return STBPF_RULE(STBPF_RULE_SIGNAL, 0, 0, STBPF_SIGNAL_SP);
	/* mov %rsp, %rbp, in its two encodings */
	if ((code & 0xffffff) == 0xe58948 || (code & 0xffffff) == 0xec8b48)
		return STBPF_RULE(STBPF_RULE_SP, 0, 0, 16);
	if (stbpf_is_outside_frame(walk->regs.ip, &code, word) ||
	    stbpf_was_just_called(walk, walk->regs.ip))
		return STBPF_RULE(STBPF_RULE_SP, 0, 0, word);
	return 0;
}

/* Here Go keeps it when it calls C. */
static __always_inline void stbpf_restore_go_frame_pointer(struct stbpf_walk *walk)
{
}

#endif /* STBPF_X86_64_UNWIND_BPF_H */
