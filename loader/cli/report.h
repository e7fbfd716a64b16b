#pragma once

#include "loader/cli/options.h"

namespace stbpf {

// `stbpf report`. Returns the exit status.
int report(const ReportOptions& options);

}  // namespace stbpf
