#pragma once

#include "loader/cli/options.h"

// The two commands that trace. Each checks all that it can before it attaches anything, and
// creates its output only once every probe is attached.

namespace stbpf {

int run(const RunOptions& options);
int record(const RecordOptions& options);

}  // namespace stbpf
