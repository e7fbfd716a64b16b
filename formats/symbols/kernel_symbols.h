#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "formats/symbols/symbolizer.h"

namespace stbpf {

// One reading of /proc/kallsyms.
class KernelSymbols {
 public:
  // Neighbouring addresses of one owner, or of none.
  struct Area {
    uint64_t start = 0;
    uint64_t end = 0;
    bool is_code = false;
    std::string_view module{};  // empty for the kernel itself
  };

  // Lines that make no sense are left out, as are those whose address the kernel hid.
  explicit KernelSymbols(std::string text);
  KernelSymbols(const KernelSymbols&) = delete;
  KernelSymbols& operator=(const KernelSymbols&) = delete;

  bool empty() const { return symbols_.empty(); }

  // Views last as long as this object.
  Area area_of(uint64_t address) const;
  Frame name(uint64_t address) const;

 private:
  struct Symbol {
    uint64_t address = 0;
    uint32_t name = 0;  // an offset in the text
    uint16_t name_size = 0;
    uint8_t module_size = 0;  // the module follows the name, a tab and a bracket
    char type = 0;
  };

  void add_line(std::string_view line);
  void keep_best_aliases();
  void find_areas();
  std::string_view name_of(const Symbol& symbol) const;
  std::string_view module_of(const Symbol& symbol) const;

  std::string text_;
  std::vector<Symbol> symbols_;  // by address
  std::vector<Area> areas_;      // of code, by address
};

// Whether kallsyms lists code that the kernel made as it ran, such as BPF, under this "module".
bool is_generated_code(std::string_view module);

}  // namespace stbpf
