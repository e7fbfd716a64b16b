#pragma once

#include <string_view>

#include "formats/schema/schema.h"

namespace stbpf {

inline std::string_view mode_name(Mode mode) {
  return mode == Mode::raw ? "raw" : "merged";
}

}  // namespace stbpf
