#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "bpf/loader/unwind.h"
#include "formats/base/bytes.h"

// What unwinding needs to know of a machine.

namespace stbpf {

class CodeAnalyzer;

// One STBPF_RULE, and the code that it holds for.
struct RuleRange {
  uint64_t start = 0;
  uint64_t end = 0;
  uint32_t rule = 0;
};

// Where a frame has its CFA and its return address.
struct FrameShape {
  bool from_fp = false;
  int64_t size = 0;        // how far the CFA is above the stack pointer, or the frame pointer
  int64_t link_depth = 0;  // below the CFA, or 0 if the link register is not saved

  bool operator==(const FrameShape&) const = default;
};

// A function whose table makes a frame and never takes it down. Up to version 14, LLVM writes such
// tables for arm64. They are right at calls, but not in prologues, epilogues or early returns.
struct CoarseFunction {
  uint64_t start = 0;
  uint64_t body = 0;  // from here to `end`, the table says that it has `frame`
  uint64_t end = 0;
  FrameShape frame;
  Bytes code{};
};

struct Machine {
  uint8_t word_size = 0;
  // Registers, by DWARF number.
  uint8_t sp = 0;
  uint8_t fp = 0;
  uint8_t base = 0;  // see STBPF_RULE
  uint8_t pc = 0;
  bool has_link_register = false;  // it is `base`
  uint8_t plt_piece = 0;  // if not 0, a PLT is analysed in pieces of this size, and not by entry
  // Where a signal frame has these, counted from where it has the stack pointer.
  int8_t signal_pc = 0;
  int8_t signal_fp = 0;
  int8_t signal_base = 0;
  // How far above a trampoline's stack pointer that place is, for a handler with SA_SIGINFO.
  uint16_t signal_context = 0;
  std::unique_ptr<CodeAnalyzer> (*make_analyzer)(const Machine&) = nullptr;
  // Gives rules in order, for the places where the table may be wrong. Null if tables are exact.
  std::vector<RuleRange> (*refine)(const CoarseFunction&, size_t& instructions_left) = nullptr;

  uint64_t word_mask() const { return word_size == 8 ? UINT64_MAX : UINT32_MAX; }
};

// Null for an ELF machine number whose programs cannot run here.
const Machine* machine_of_file(uint16_t number);
const Machine& machine_of_task(uint8_t word_size);

// STBPF_RULE_LINK of a link register that is saved `depth` bytes below the CFA. It can count from
// the bottom only if it is given the rule's offset.
std::optional<uint32_t> link_bits(int64_t depth, std::optional<int64_t> offset, bool with_fp);

// Appends a range, or lengthens the last if that does as well.
void add_range(std::vector<RuleRange>& ranges, const RuleRange& next);

// A function that has no unwind table.
struct BareFunction {
  Bytes code;          // that it lies within
  uint64_t start = 0;  // of `code`
  uint64_t entry = 0;
  // It is the linker's, the C runtime's or the vDSO's. Any other must show itself to be an ordinary
  // function.
  bool is_stub = false;
};

// Works out rules from machine code, by following what each instruction does to the stack.
class CodeAnalyzer {
 public:
  CodeAnalyzer() = default;
  CodeAnalyzer(const CodeAnalyzer&) = delete;
  virtual ~CodeAnalyzer() = default;

  // Nothing if there is any doubt.
  std::vector<RuleRange> analyze(const BareFunction& function);
  // It decodes only so many instructions in all.
  bool is_spent() const { return instructions_left_ == 0; }

 private:
  virtual std::vector<RuleRange> follow(const BareFunction& function,
                                        size_t& instructions_left) = 0;

  size_t instructions_left_ = 50'000;
};

}  // namespace stbpf
