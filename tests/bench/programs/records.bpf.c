/* Makes entries of one record. Each KIND is an object of its own, which pays for no other. */
#include <stbpf/stbpf.bpf.h>

#include "call.h"

char LICENSE[] SEC("license") = "GPL";

#ifdef RAW
STBPF_MODE(raw);
#else
STBPF_MODE(merged);
#endif

#ifndef KIND
#define KIND put_write
#endif

const volatile int records = 8;
const volatile __u32 size = 16;

struct hit {
	void *ctx;
	struct pt_regs *regs;
	const void *data;
};

#define PUT(kind)                                                       \
	static __always_inline __attribute__((unused)) void put_##kind( \
		struct stbpf_entry *out, struct pair pair, struct hit hit)

PUT(write)
{
	stbpf_write(out, &pair, sizeof(pair));
}

PUT(write_user)
{
	stbpf_write_user(out, hit.data, size);
}

PUT(binary_write)
{
	stbpf_binary_write(out, 1, pair.counter, pair.multiple);
}

PUT(printf_binary)
{
	stbpf_printf(out, "%8b%8b", pair.counter, pair.multiple);
}

PUT(emit)
{
	stbpf_emit(out, &pair);
}

PUT(printf)
{
	stbpf_printf(out, "call %ld gave %ld in %d\n", pair.counter, pair.multiple, NR_GETPPID);
}

PUT(printf_string)
{
	const char path[] = "/usr/lib/os-release";

	stbpf_printf(out, "call %ld opened %s\n", pair.counter, path);
}

PUT(kernel_stack)
{
	stbpf_kernel_stack(out);
}

PUT(user_stack)
{
	stbpf_user_stack(out);
}

PUT(saved_stack)
{
	struct stbpf_stack stack;

	stbpf_save_user_stack(hit.ctx, &stack);
	stbpf_print_stack(out, &stack);
}

PUT(regs)
{
	stbpf_regs(out, hit.regs);
}

PUT(memory)
{
	stbpf_memory_user(out, hit.data, size);
}

PUT(span)
{
	if (pair.counter % 2)
		stbpf_span_end(out);
	else
		stbpf_span_begin(out, "step");
}

PUT(counter)
{
	stbpf_counter(out, "calls", pair.counter);
}

SEC("tp_btf/sys_enter")
int BPF_PROG(on_call, struct pt_regs *regs, long id)
{
	if (!is_loud(regs, id))
		return 0;

	for (int record = 0; record < records; record++) {
		STBPF_ENTRY(out, ctx);
		KIND(out, pair_of(regs, record),
		     (struct hit){ctx, regs, data_of(regs, record, size)});
	}
	return 0;
}
