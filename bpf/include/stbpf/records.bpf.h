/* SPDX-License-Identifier: MIT */
/* Every kind of record. Include <stbpf/stbpf.bpf.h> instead. */
#ifndef STBPF_RECORDS_BPF_H
#define STBPF_RECORDS_BPF_H

#include <stbpf/write.bpf.h>

#endif /* STBPF_RECORDS_BPF_H */
