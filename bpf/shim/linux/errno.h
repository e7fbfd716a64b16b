/* SPDX-License-Identifier: MIT */
/*
 * The error numbers that libbpf's BPF headers and most programs use. The system's own header
 * needs an include path that clang does not search when it compiles for BPF.
 */
#ifndef STBPF_SHIM_ERRNO_H
#define STBPF_SHIM_ERRNO_H
#include <asm-generic/errno.h>
#endif
