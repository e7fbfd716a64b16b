// What this host lets the caller do. Features are tried, since versions say little: kernels
// carry backports, and policies forbid what a kernel has.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "formats/base/error.h"

namespace stbpf {

struct HostCheck {
  std::string_view name;
  std::string_view needed_for;  // empty if every run needs it
  std::optional<Error> failure;
};

// Stops after the first failure that would make the later checks fail for no fault of their own.
// The programs that it loads are empty, and are gone when it returns.
std::vector<HostCheck> check_host();

}  // namespace stbpf
