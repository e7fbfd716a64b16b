#pragma once

#include "loader/cli/options.h"

namespace stbpf {

// Compiles a program with the headers inside the binary, and checks the object as `run` would.
int build(const BuildOptions& options);

// The compiler that build() runs.
std::string clang_name();

}  // namespace stbpf
