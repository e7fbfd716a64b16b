/* SPDX-License-Identifier: MIT */
/*
 * libbpf's usdt.bpf.h includes this name. The system's header of that name needs a directory
 * that clang does not search when it compiles for BPF.
 */
#include <asm-generic/errno.h>
