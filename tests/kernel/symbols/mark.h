/* Functions whose stack programs/backtrace.bpf.c says. Each build has its own NAME for them. */
#pragma once

#include <sys/syscall.h>

#define JOIN(name, suffix) name##_##suffix
#define NAMED(name, suffix) JOIN(name, suffix)

static inline __attribute__((always_inline)) long mark(void)
{
	long result = SYS_getpgrp;

#ifdef __x86_64__
	__asm__ volatile("syscall" : "+a"(result) : : "rcx", "r11", "memory");
#else
	__asm__ volatile("int $0x80" : "+a"(result) : : "memory");
#endif
	return result;
}

static __attribute__((noinline)) long NAMED(NAME, inner)(void)
{
	return mark();
}

__attribute__((noinline)) long NAMED(NAME, outer)(void)
{
	return NAMED(NAME, inner)();
}
