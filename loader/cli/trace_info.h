#pragma once

#include "loader/cli/options.h"

namespace stbpf {

// Whether `path` is for trace_info(): a trace, a raw dump, or a file of either.
bool is_trace(const Path& path);

// `stbpf info` on such a path. Returns the exit status.
int trace_info(const InfoOptions& options);

}  // namespace stbpf
