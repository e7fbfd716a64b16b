#pragma once

#include <string_view>
#include <vector>

#include "loader/object/object_file.h"

namespace stbpf {

// Where an instruction came from. The views last as long as the object.
struct SourceLine {
  const uint8_t* instruction = nullptr;
  std::string_view file;
  uint32_t line = 0;
  std::string_view text;
};

// The line table in .BTF.ext, as far as it is intact.
std::vector<SourceLine> source_lines(const ObjectFile& object);

}  // namespace stbpf
