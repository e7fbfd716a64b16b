#pragma once

#include <linux/bpf.h>
#include <stbpf/abi.h>

#include <bitset>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "loader/object/elf_image.h"

namespace stbpf {

// The functions that STBPF_BEGIN and STBPF_END define.
inline constexpr std::string_view kBeginFunction = "stbpf_begin";
inline constexpr std::string_view kEndFunction = "stbpf_end";

struct Function {
  std::string name;
  std::string section;
  uint32_t section_index = 0;
  uint64_t offset = 0;  // in the section
  std::span<uint8_t> instructions;
  std::bitset<STBPF_MARKS> marks;
  std::vector<uint8_t*> entry_marks;
  // Indexes of the functions that it calls or passes to a helper, by the instruction that does.
  std::map<size_t, size_t> callees;
  // The other symbols that it names, by the instruction that does: maps, variables, and the
  // kernel's own functions.
  std::map<size_t, uint32_t> references;
  std::set<int32_t> helpers;  // BPF_FUNC_ numbers of those that it calls
  bool makes_tail_call = false;

  // The kernel runs it. Other functions are only called.
  bool is_probe() const { return section != ".text"; }
  // libbpf leaves such a probe out, unless it is told otherwise.
  bool is_dormant() const { return section.starts_with('?'); }
  // Its section's name, less the mark of that.
  std::string_view hook() const { return std::string_view(section).substr(is_dormant() ? 1 : 0); }
  // The part of that before the target, such as "uprobe.s".
  std::string_view kind() const { return hook().substr(0, hook().find('/')); }
  bool may_sleep() const { return kind().ends_with(".s"); }
  bool runs_once() const { return name == kBeginFunction || name == kEndFunction; }
};

inline size_t instruction_count(const Function& function) {
  return function.instructions.size() / sizeof(bpf_insn);
}

inline bpf_insn instruction_at(const Function& function, size_t index) {
  return load<bpf_insn>(&function.instructions[index * sizeof(bpf_insn)]);
}

inline bool is_helper_call(const bpf_insn& instruction) {
  return instruction.code == (BPF_JMP | BPF_CALL) && instruction.src_reg == 0;
}

inline bool is_function_call(const bpf_insn& instruction) {
  return instruction.code == (BPF_JMP | BPF_CALL) && instruction.src_reg == BPF_PSEUDO_CALL;
}

// Its distance is in `imm`, where other jumps have theirs in `off`.
inline bool is_long_jump(const bpf_insn& instruction) {
  return instruction.code == (BPF_JMP32 | BPF_JA);
}

// How far a jump goes, counted from the next instruction. Empty for any other instruction.
std::optional<int64_t> jump_distance(const bpf_insn& instruction);

// What an object's functions do, as far as the marks that the BPF header leaves in them tell.
class Code {
 public:
  // The views in it last as long as the image.
  explicit Code(const ElfImage& elf);

  const std::vector<Function>& functions() const { return functions_; }

  // Whether any probe can reach the mark.
  bool uses(stbpf_mark mark) const;
  // Whether any probe can reach a call of the helper, or a function of that name.
  bool calls_helper(int32_t helper) const;
  bool calls_function(std::string_view name) const;
  // Whether it has probes other than begin and end, and none of them can reach a target test.
  bool ignores_targets() const;

  // The only probe that reaches the function; the function itself if several do, or none.
  size_t owner_of(size_t function) const;

 private:
  // Which probes reach a function.
  struct Reach {
    std::optional<size_t> probe;
    bool shared = false;
    bool attached = false;  // one of them is neither begin nor end
  };

  void trace_calls(size_t start, size_t probe);
  bool reaches(const auto& holds) const;

  std::vector<Function> functions_;
  std::vector<Reach> reach_;
};

// `id` may have STBPF_PROBE_SAMPLES set.
void set_probe_id(const Function& function, int32_t id);

}  // namespace stbpf
