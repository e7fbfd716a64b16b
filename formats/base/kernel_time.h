#pragma once

#include <cstdint>

namespace stbpf {

// CLOCK_MONOTONIC as BPF programs and perf read it: without the offset of a time namespace.
uint64_t kernel_time();

}  // namespace stbpf
