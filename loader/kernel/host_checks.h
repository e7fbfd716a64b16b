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

// The programs that these load are empty, and are gone when they return.

// What every run needs. It stops at the first failure, since each check needs those before it.
std::vector<HostCheck> check_essentials();

// What some runs need. The outcomes mean something only if the essentials hold.
std::vector<HostCheck> check_extras();

// Whether this process has it in effect.
bool has_capability(int capability);

}  // namespace stbpf
