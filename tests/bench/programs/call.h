/*
 * What stbpf's programs and their peers share. The workload calls getppid(loud, counter, data):
 * the kernel ignores the arguments, and a probe writes nothing unless the first is set.
 */
#ifndef BENCH_CALL_H
#define BENCH_CALL_H

#define NR_GETPPID 110

struct pair {
	long counter;
	long multiple;
};

static __always_inline bool is_loud(const struct pt_regs *regs, long id)
{
	return id == NR_GETPPID && regs->di;
}

static __always_inline struct pair pair_of(const struct pt_regs *regs, int record)
{
	long counter = regs->si + record;

	return (struct pair){counter, counter * 3};
}

/* The workload has `size` random bytes ready for each record. */
static __always_inline const void *data_of(const struct pt_regs *regs, int record, __u32 size)
{
	return (const void *)regs->dx + record * size;
}

#endif
