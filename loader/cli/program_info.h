#pragma once

#include "loader/cli/options.h"

namespace stbpf {

bool is_bundled(const std::string& name);

// `stbpf info PROGRAM` and `stbpf list`. They need no privilege.
int program_info(const InfoOptions& options);
int list_programs();

}  // namespace stbpf
