#include <map>

#include "bpf/machine/arm64/unwind.h"
#include "loader/machine/arm64/parts.h"
#include "loader/machine/arm64/stack_state.h"

namespace stbpf::arm64 {
namespace {

// Follows every path through one function.
class Paths {
 public:
  Paths(Decoder& decoder, const BareFunction& function) : decoder_(decoder), function_(function) {}

  std::vector<RuleRange> run(size_t& instructions_left) {
    for (reach(function_.entry, {}); !waiting_.empty() && !has_failed_; --instructions_left) {
      const uint64_t address = waiting_.back();
      waiting_.pop_back();
      const auto instruction =
          decoder_.decode(function_.code.subspan(address - function_.start), address, 0);
      if (!instruction || instructions_left == 0) {
        return {};
      }
      follow(*instruction, seen_[address]);
    }
    return has_failed_ || !(returns_ || function_.is_stub) ? std::vector<RuleRange>() : ranges();
  }

 private:
  void reach(uint64_t address, const StackState& state) {
    if (address - function_.start >= function_.code.size()) {
      return;
    }
    const auto [seen, is_new] = seen_.try_emplace(address, state);
    if (is_new) {
      waiting_.push_back(address);
    }
    has_failed_ |=
        !state.rule() || seen->second.depth != state.depth || seen->second.rule() != state.rule();
  }

  void follow(const Instruction& instruction, StackState state) {
    if (instruction.has_target()) {
      reach(instruction.target, state);
    }
    if (instruction.flow == Flow::ret) {
      returns_ = true;
      has_failed_ |= !state.is_as_at_entry();
    } else if (instruction.flow == Flow::call || instruction.flow == Flow::indirect_call) {
      state.link.is_overwritten = true;
    } else {
      has_failed_ |=
          !state.apply({load<uint32_t>(&function_.code[instruction.address - function_.start])});
    }
    // The C runtime's helpers have no symbols to be found by, and a PLT's entries are in a row.
    if (function_.is_stub && instruction.flow == Flow::call) {
      reach(instruction.target, {});
    }
    if (instruction.falls_through()) {
      reach(instruction.end(), state);
    } else if (function_.is_stub && instruction.is_tail_call) {
      reach(instruction.end(), {});
    }
  }

  std::vector<RuleRange> ranges() const {
    std::vector<RuleRange> all;
    for (const auto& [address, state] : seen_) {
      add_range(all, {address, address + kWidth, state.rule().value_or(0)});
    }
    return all;
  }

  Decoder& decoder_;
  const BareFunction& function_;
  std::map<uint64_t, StackState> seen_;
  std::vector<uint64_t> waiting_;
  bool returns_ = false;
  bool has_failed_ = false;
};

class Analyzer final : public CodeAnalyzer {
  std::vector<RuleRange> follow(const BareFunction& function, size_t& instructions_left) override {
    const uint64_t offset = function.entry - function.start;
    // The vDSO's has no table, and its page may not be there to show it when a handler runs.
    if (offset + sizeof(uint64_t) <= function.code.size() && function.entry != 0 &&
        load<uint64_t>(&function.code[offset]) == STBPF_SIGRETURN_CODE) {
      return {{function.entry - 1, function.entry + sizeof(uint64_t),
               stbpf_rule_before_return(STBPF_SIGRETURN_CODE)}};
    }
    return Paths(*decoder_, function).run(instructions_left);
  }

  std::unique_ptr<Decoder> decoder_ = kArm64.decoder();
};

constexpr Machine with_words_of(uint8_t size) {
  return {.word_size = size,
          .sp = kSp,
          .fp = kFp,
          .base = kLink,
          .pc = kSp + 1,
          .has_link_register = true,
          .plt_piece = 32,
          .signal_pc = STBPF_SIGNAL_PC(8),
          .signal_fp = STBPF_SIGNAL_FP(8),
          .signal_base = STBPF_SIGNAL_BASE(8),
          .signal_context = STBPF_SIGNAL_SP,
          .make_analyzer = [](const Machine&) -> std::unique_ptr<CodeAnalyzer> {
            return std::make_unique<Analyzer>();
          },
          .refine = refine};
}

}  // namespace

constinit const Machine kWide = with_words_of(8);
constinit const Machine kNarrow = with_words_of(4);

}  // namespace stbpf::arm64
