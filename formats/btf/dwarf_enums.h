#pragma once

#include <map>
#include <optional>

#include "formats/base/bytes.h"
#include "formats/schema/type.h"

namespace stbpf {

// Before version 15, clang writes only the lower half of each enumerator to BTF, and no sign. The
// DWARF of the same object has the rest.
class DwarfEnums {
 public:
  struct Whole {
    std::vector<Enumerator> enumerators;
    bool is_signed = false;
  };

  // `object` is an ELF file, or empty. It is read on the first call to find().
  explicit DwarfEnums(Bytes object) : object_(object) {}

  // The enum with these names and lower halves, or null.
  const Whole* find(const std::vector<Enumerator>& halves);

 private:
  Bytes object_;
  std::optional<std::map<std::string, Whole>> by_halves_;
};

}  // namespace stbpf
