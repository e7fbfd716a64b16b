#pragma once

#include <elfutils/libdw.h>

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "formats/symbols/elf_file.h"

namespace stbpf {

// Source positions and inlined calls, from a file's DWARF. A compilation unit is indexed when it
// is first asked about.
class SourceLines {
 public:
  struct Position {
    std::string_view function{};  // mangled; empty for the function that was not inlined
    std::string file{};
    uint32_t line = 0;
  };

  // Null if the file has no DWARF.
  static std::unique_ptr<SourceLines> of(Descriptor file);

  // Innermost first: one for each inlined call, then one for the function that holds them.
  std::vector<Position> at(uint64_t address);

  size_t memory() const { return memory_; }

 private:
  struct Range {
    uint64_t start = 0;
    uint64_t end = 0;
    Dwarf_Die die{};
  };
  using Ranges = std::vector<Range>;

  explicit SourceLines(Descriptor file);
  void index_units();
  const Ranges& functions_of(Dwarf_Die unit);

  static void add_ranges(Dwarf_Die die, Ranges& ranges);
  static void add_functions(Dwarf_Die parent, int depth, Ranges& functions);
  static const Range* find(const Ranges& ranges, uint64_t address);

  Descriptor file_;
  ElfFile elf_;
  std::unique_ptr<Dwarf, int (*)(Dwarf*)> dwarf_;
  Ranges units_;
  std::map<Dwarf_Off, Ranges> functions_;  // by unit
  size_t memory_ = 0;
};

}  // namespace stbpf
