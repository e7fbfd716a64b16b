#include "loader/object/code.h"

#include <algorithm>
#include <array>
#include <map>

#include "bpf/programs/common/call_capture.h"
#include "loader/system/bpf_instructions.h"

namespace stbpf {
namespace {

constexpr size_t kStep = sizeof(bpf_insn);

// A section and an offset in it.
using Place = std::pair<uint32_t, uint64_t>;

class Scanner {
 public:
  explicit Scanner(const ElfImage& elf) : elf_(elf) {
    if (const ElfImage::Section* text = elf.section(".text")) {
      text_ = elf.index_of(*text);
    }
    for (const ElfImage::Symbol& symbol : elf.symbols()) {
      if (symbol.is_function && elf.sections()[symbol.section].is_code) {
        symbols_.emplace(Place{symbol.section, symbol.offset}, &symbol);
      }
    }
    for (const auto& [place, symbol] : symbols_) {
      indexes_.emplace(place, indexes_.size());
    }
    for (uint32_t section = 0; section < elf.sections().size(); ++section) {
      for (const auto& relocation : elf.sections()[section].relocations) {
        relocations_.emplace(Place{section, relocation.offset}, &elf.symbols()[relocation.symbol]);
      }
    }
  }

  std::vector<Function> scan() const {
    std::vector<Function> functions;
    Place free;
    for (const auto& [place, symbol] : symbols_) {
      const ElfImage::Section& section = elf_.sections()[place.first];
      if (place < free || symbol->offset > section.bytes.size() ||
          symbol->size > section.bytes.size() - symbol->offset) {
        throw elf_.damaged("the function " + symbol->name + " is out of place");
      }
      free = {place.first, symbol->offset + symbol->size};
      Function& function = functions.emplace_back();
      function.name = symbol->name;
      function.section = section.name;
      function.section_index = place.first;
      function.offset = place.second;
      function.instructions = section.bytes.subspan(symbol->offset, symbol->size);
      scan_function(function, place);
    }
    return functions;
  }

 private:
  void scan_function(Function& function, Place start) const {
    const std::span<uint8_t> code = function.instructions;
    for (size_t at = 0; at + kStep <= code.size(); at += kStep) {
      const auto instruction = load<bpf_insn>(&code[at]);
      const Place place{start.first, start.second + at};
      if (is_function_call(instruction)) {
        add_callee(function, place, (int64_t{instruction.imm} + 1) * int64_t{kStep});
      } else if (is_helper_call(instruction)) {
        function.helpers.insert(instruction.imm);
        function.makes_tail_call |= instruction.imm == BPF_FUNC_tail_call;
      } else if (instruction.code == kLoad64 && at + 2 * kStep <= code.size()) {
        if (relocations_.contains(place)) {
          add_callee(function, place, instruction.imm);
        } else if (load<bpf_insn>(&code[at + kStep]).imm == STBPF_MARK_PREFIX) {
          add_mark(function, instruction.imm, &code[at]);
        }
        at += kStep;
      }
    }
  }

  // `distance` counts from the symbol that the instruction is relocated by, or else from the
  // instruction's own offset in .text.
  void add_callee(Function& function, Place place, int64_t distance) const {
    const size_t index = (place.second - function.offset) / kStep;
    const auto relocation = relocations_.find(place);
    const ElfImage::Symbol* symbol =
        relocation != relocations_.end() ? relocation->second : nullptr;
    place = symbol != nullptr ? Place{symbol->section, symbol->offset} : Place{text_, place.second};
    place.second += distance;
    if (const auto callee = indexes_.find(place); callee != indexes_.end()) {
      function.callees.emplace(index, callee->second);
    } else if (symbol != nullptr) {
      function.references.emplace(index, symbol - elf_.symbols().data());
    }
  }

  static void add_mark(Function& function, uint32_t mark, uint8_t* instruction) {
    if (mark < STBPF_MARKS) {
      function.marks.set(mark);
    }
    if (mark == STBPF_MARK_ENTRY) {
      function.entry_marks.push_back(instruction);
    }
  }

  const ElfImage& elf_;
  uint32_t text_ = 0;
  std::map<Place, const ElfImage::Symbol*> symbols_;
  std::map<Place, size_t> indexes_;
  std::map<Place, const ElfImage::Symbol*> relocations_;
};

}  // namespace

std::optional<int64_t> jump_distance(const bpf_insn& instruction) {
  const int kind = BPF_CLASS(instruction.code);
  const int operation = BPF_OP(instruction.code);
  if ((kind != BPF_JMP && kind != BPF_JMP32) || operation == BPF_CALL || operation == BPF_EXIT) {
    return std::nullopt;
  }
  return is_long_jump(instruction) ? instruction.imm : instruction.off;
}

Code::Code(const ElfImage& elf) : functions_(Scanner(elf).scan()), reach_(functions_.size()) {
  const auto on_return = std::ranges::find(functions_, "raw_tp/sys_exit", &Function::section);
  const bool lists_calls =
      elf.section(ONLY_CALLS_SECTION) != nullptr && on_return != functions_.end();
  for (size_t index = 0; index < functions_.size(); ++index) {
    if (functions_[index].is_probe()) {
      // In a program that lists its calls, a dormant probe only stands in for that one.
      const bool stands_in = lists_calls && functions_[index].is_dormant();
      trace_calls(index, stands_in ? on_return - functions_.begin() : index);
    }
  }
}

// Whatever `start` reaches, `probe` does.
void Code::trace_calls(size_t start, size_t probe) {
  const bool attached = !functions_[probe].runs_once();
  for (std::vector<size_t> pending{start}; !pending.empty();) {
    const size_t function = pending.back();
    pending.pop_back();
    Reach& reach = reach_[function];
    const bool shared = reach.probe.value_or(probe) != probe;
    // A function's reach changes three times at most, which keeps this linear.
    if (reach.probe && (reach.shared || !shared) && (reach.attached || !attached)) {
      continue;
    }
    reach = {reach.probe.value_or(probe), reach.shared || shared, reach.attached || attached};
    for (const auto& [instruction, callee] : functions_[function].callees) {
      pending.push_back(callee);
    }
  }
}

bool Code::reaches(const auto& holds) const {
  for (size_t index = 0; index < functions_.size(); ++index) {
    if (reach_[index].probe && holds(functions_[index])) {
      return true;
    }
  }
  return false;
}

bool Code::uses(stbpf_mark mark) const {
  return reaches([&](const Function& function) { return function.marks[mark]; });
}

bool Code::calls_helper(int32_t helper) const {
  return reaches([&](const Function& function) { return function.helpers.contains(helper); });
}

bool Code::calls_function(std::string_view name) const {
  return reaches([&](const Function& function) { return function.name == name; });
}

bool Code::ignores_targets() const {
  for (size_t index = 0; index < functions_.size(); ++index) {
    if (reach_[index].attached && functions_[index].marks[STBPF_MARK_TARGET_TEST]) {
      return false;
    }
  }
  return std::ranges::any_of(reach_, &Reach::attached);
}

size_t Code::owner_of(size_t function) const {
  const Reach& reach = reach_[function];
  return reach.shared ? function : reach.probe.value_or(function);
}

void set_probe_id(const Function& function, int32_t id) {
  const std::array<int32_t, 2> halves{id, 0};
  for (uint8_t* mark : function.entry_marks) {
    for (size_t half = 0; half < halves.size(); ++half) {
      std::memcpy(mark + half * kStep + offsetof(bpf_insn, imm), &halves[half], sizeof(int32_t));
    }
  }
}

}  // namespace stbpf
