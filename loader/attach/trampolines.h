// What the kernel's trampolines, which run fentry and fexit probes, can be trusted with.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "loader/attach/attach_point.h"

namespace stbpf {

// A function gets a new trampoline whenever anyone attaches to it or leaves it. Older kernels then
// run no fexit probe for the calls that are in progress, and do not count them. This tells whether
// any of the points is an fexit probe, on such a kernel.
bool has_fragile_trampoline(std::span<const AttachPoint> points);

// Whether an fexit probe sees every return that a tracepoint's would.
bool fexit_matches_tracepoints();

// The number in the name of the trampoline that a link is on. None unless it is an fexit probe's.
std::optional<uint64_t> fexit_trampoline_of(int link);

}  // namespace stbpf
