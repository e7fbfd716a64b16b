#include "formats/symbols/kernel_symbols.h"

#include <algorithm>
#include <charconv>
#include <tuple>

namespace stbpf {
namespace {

constexpr uint64_t kPageSize = 4096;
constexpr uint64_t kLargestFunction = uint64_t{1024} * 1024;

bool is_code(char type) {
  return type == 't' || type == 'T' || type == 'w' || type == 'W';
}

// Symbols that mark a place in the kernel's text, and may share it with a function.
bool is_marker(std::string_view name) {
  return name.ends_with("text_start") || name.ends_with("text_end") || name == "_text" ||
         name == "_stext" || name == "_sinittext";
}

bool ends_code(std::string_view name) {
  return name == "_etext" || name == "_einittext";
}

}  // namespace

bool is_generated_code(std::string_view module) {
  return module == "bpf" || module.starts_with("__builtin__");
}

KernelSymbols::KernelSymbols(std::string text) : text_(std::move(text)) {
  std::string_view rest = std::string_view(text_).substr(0, UINT32_MAX);
  symbols_.reserve(rest.size() / 32);
  for (size_t end = 0; (end = rest.find('\n')) != std::string_view::npos;) {
    add_line(rest.substr(0, end));
    rest.remove_prefix(end + 1);
  }
  // The kernel's own symbols come first, and in order.
  const auto unsorted = std::ranges::is_sorted_until(symbols_, {}, &Symbol::address);
  std::ranges::stable_sort(unsorted, symbols_.end(), {}, &Symbol::address);
  std::ranges::inplace_merge(symbols_, unsorted, {}, &Symbol::address);
  keep_best_aliases();
  find_areas();
}

// "ffffffffc0a01000 t name\t[module]"
void KernelSymbols::add_line(std::string_view line) {
  Symbol symbol;
  const auto [next, error] = std::from_chars(line.begin(), line.end(), symbol.address, 16);
  line.remove_prefix(next - line.begin());
  if (error != std::errc() || symbol.address == 0 || line.size() < 4 || line[0] != ' ') {
    return;
  }
  symbol.type = line[1];
  line.remove_prefix(3);
  const size_t name_size = std::min(line.find('\t'), line.size());
  const size_t module_size = line.size() > name_size + 3 ? line.size() - name_size - 3 : 0;
  if (symbol.type == 'a' || symbol.type == 'A' || name_size > UINT16_MAX ||
      module_size > UINT8_MAX) {
    return;
  }
  symbol.name = line.data() - text_.data();
  symbol.name_size = name_size;
  symbol.module_size = module_size;
  if (ends_code(name_of(symbol))) {
    symbol.type = 'r';
  }
  symbols_.push_back(symbol);
}

// Of the symbols at one address, the kernel's own backtraces show the first.
void KernelSymbols::keep_best_aliases() {
  const auto rank = [this](const Symbol& symbol) {
    const std::string_view name = name_of(symbol);
    return std::tuple(!ends_code(name), !is_code(symbol.type), is_marker(name));
  };
  size_t kept = 0;
  for (const Symbol& symbol : symbols_) {
    if (kept == 0 || symbols_[kept - 1].address != symbol.address) {
      symbols_[kept++] = symbol;
    } else if (rank(symbol) < rank(symbols_[kept - 1])) {
      symbols_[kept - 1] = symbol;
    }
  }
  symbols_.resize(kept);
}

void KernelSymbols::find_areas() {
  for (auto symbol = symbols_.begin(); symbol != symbols_.end(); ++symbol) {
    if (!is_code(symbol->type)) {
      continue;
    }
    const std::string_view module = module_of(*symbol);
    const auto next = symbol + 1;
    const bool is_last = next == symbols_.end() || module_of(*next) != module;
    // kallsyms has no sizes. A module's last function is known to reach the end of its page.
    uint64_t room = is_last && !is_generated_code(module) ? kPageSize - symbol->address % kPageSize
                                                          : kLargestFunction;
    room = std::min(room, (next == symbols_.end() ? UINT64_MAX : next->address) - symbol->address);
    if (areas_.empty() || areas_.back().end != symbol->address || areas_.back().module != module) {
      areas_.push_back({.start = symbol->address, .is_code = true, .module = module});
    }
    areas_.back().end = symbol->address + room;
  }
}

std::string_view KernelSymbols::name_of(const Symbol& symbol) const {
  return {text_.data() + symbol.name, symbol.name_size};
}

std::string_view KernelSymbols::module_of(const Symbol& symbol) const {
  if (symbol.module_size == 0) {
    return {};
  }
  return {text_.data() + symbol.name + symbol.name_size + 2, symbol.module_size};
}

KernelSymbols::Area KernelSymbols::area_of(uint64_t address) const {
  const auto next = std::ranges::upper_bound(areas_, address, {}, &Area::end);
  if (next != areas_.end() && next->start <= address) {
    return *next;
  }
  return {.start = next == areas_.begin() ? 0 : next[-1].end,
          .end = next == areas_.end() ? UINT64_MAX : next->start};
}

Frame KernelSymbols::name(uint64_t address) const {
  const Area area = area_of(address);
  if (!area.is_code) {
    return {};
  }
  const auto next = std::ranges::upper_bound(symbols_, address, {}, &Symbol::address);
  const Symbol& symbol = next[-1];
  const uint64_t end = next == symbols_.end() ? area.end : std::min(area.end, next->address);
  return {.symbol = name_of(symbol),
          .offset = address - symbol.address,
          // The distance to the next BPF program says nothing of this one's size.
          .size = is_generated_code(area.module) ? 0 : end - symbol.address,
          .module = area.module};
}

}  // namespace stbpf
