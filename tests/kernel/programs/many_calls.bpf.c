/* What is hard on the verifier: many calls that may each be skipped, loops and subprograms. */
#include "on_say.h"

char LICENSE[] SEC("license") = "GPL";
STBPF_MODE(merged);

struct step {
	long number;
	struct stbpf_stack kernel, user;
	char text[24];
};

struct turn {
	struct stbpf_entry *out;
	long address;
};

/* Never set, but the verifier cannot know that. */
volatile bool skip[64];

#define MAYBE(index, call) \
	if (!skip[index])  \
	call

#define TEN_KINDS(first)                                                                     \
	({                                                                                   \
		MAYBE(first, stbpf_printf(out, "%d %s %ld %s\n", first, stbpf_user(address), \
					  length, step.text));                               \
		MAYBE(first + 1, stbpf_write_user(out, address, length));                    \
		MAYBE(first + 2, stbpf_binary_write(out, first, address, length));           \
		MAYBE(first + 3, stbpf_emit(out, &step));                                    \
		MAYBE(first + 4, stbpf_kernel_stack(out));                                   \
		MAYBE(first + 5, stbpf_user_stack(out));                                     \
		MAYBE(first + 6, stbpf_print_stack(out, &step.user));                        \
		MAYBE(first + 7, stbpf_memory_user(out, address, length));                   \
		MAYBE(first + 8, stbpf_regs(out, *(struct pt_regs **)ctx));                  \
		MAYBE(first + 9, stbpf_counter(out, step.text, length));                     \
	})

static __noinline void in_subprogram(struct stbpf_entry *out, long address, long number)
{
	struct step step = {number};

	stbpf_read_string(out, step.text, stbpf_user(address));
	stbpf_emit(out, &step);
	stbpf_user_stack(out);
}

static long in_callback(__u32 index, struct turn *turn)
{
	stbpf_printf(turn->out, "callback %u %s\n", index, stbpf_user(turn->address));
	in_subprogram(turn->out, turn->address, index);
	return 0;
}

ON_SAY
{
	struct step step = {};

	stbpf_save_kernel_stack(ctx, &step.kernel);
	stbpf_save_user_stack(ctx, &step.user);

	STBPF_ENTRY(out, ctx);
	struct turn turn = {out, address};

	stbpf_read_string(out, step.text, stbpf_user(address));
	TEN_KINDS(0);
	TEN_KINDS(10);
	TEN_KINDS(20);
#pragma nounroll
	for (int index = 0; index < 64; index++)
		MAYBE(index, stbpf_printf(out, "loop %d %s\n", index, stbpf_user(address)));
	bpf_loop(length, in_callback, &turn, 0);
	in_subprogram(out, address, -1);
}
