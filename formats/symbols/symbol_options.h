#pragma once

#include <vector>

#include "formats/base/file.h"

namespace stbpf {

struct SymbolOptions {
  bool lines = false;         // source files, lines and inlined calls
  std::vector<Path> paths{};  // more places to look for binaries and debug files
};

}  // namespace stbpf
