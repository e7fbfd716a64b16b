#include <capstone/capstone.h>

#include <algorithm>
#include <map>
#include <memory>

#include "bpf/machine/x86_64/unwind.h"
#include "loader/machine/x86_64/parts.h"

namespace stbpf::x86 {
namespace {

constexpr uint8_t kPushNumber = 0x68;

enum class Role : uint8_t { other, sp, fp, base };

Role role_of(unsigned number) {
  switch (number) {
    case X86_REG_RSP:
    case X86_REG_ESP:
    case X86_REG_SP:
    case X86_REG_SPL: return Role::sp;
    case X86_REG_RBP:
    case X86_REG_EBP:
    case X86_REG_BP:
    case X86_REG_BPL: return Role::fp;
    case X86_REG_RBX:
    case X86_REG_EBX:
    case X86_REG_BX:
    case X86_REG_BH:
    case X86_REG_BL: return Role::base;
    default: return Role::other;
  }
}

Role role_of(const cs_x86& details, size_t index) {
  const cs_x86_op& operand = details.operands[index];
  return index < details.op_count && operand.type == X86_OP_REG ? role_of(operand.reg)
                                                                : Role::other;
}

// The stack before one instruction.
struct StackState {
  int64_t depth = 0;     // of the stack pointer below the CFA
  int64_t fp_depth = 0;  // the same for the frame pointer, if it has been set up
  uint32_t fp_slot = 0;
  uint32_t base_slot = 0;

  bool operator==(const StackState&) const = default;

  uint32_t* slot_of(Role role) {
    return role == Role::fp ? &fp_slot : role == Role::base ? &base_slot : nullptr;
  }
};

// Follows every path through one function.
class Paths {
 public:
  Paths(csh decoder, const Machine& machine, const BareFunction& function)
      : decoder_(decoder), word_(machine.word_size), function_(function) {}

  std::vector<RuleRange> run(size_t& instructions_left) {
    const auto release = [](cs_insn* instruction) { cs_free(instruction, 1); };
    const std::unique_ptr<cs_insn, decltype(release)> instruction(cs_malloc(decoder_), release);
    for (reach(function_.entry, {.depth = word_}); !waiting_.empty() && !has_failed_;) {
      uint64_t address = waiting_.back();
      waiting_.pop_back();
      const uint8_t* code = function_.code.data() + (address - function_.start);
      size_t size = function_.code.size() - (address - function_.start);
      Seen& seen = seen_[address];
      if (!instruction || instructions_left == 0 ||
          !cs_disasm_iter(decoder_, &code, &size, &address, instruction.get())) {
        return {};
      }
      --instructions_left;
      seen.end = address;
      // The head of a lazy PLT is jumped to, with a symbol's number on the stack.
      if (function_.is_stub && seen_.size() == 1 && instruction->id == X86_INS_PUSH &&
          instruction->detail->x86.operands[0].type == X86_OP_MEM) {
        seen.state.depth += word_;
      }
      follow(*instruction, seen.state);
    }
    return has_failed_ || !(returns_ || function_.is_stub) ? std::vector<RuleRange>() : ranges();
  }

 private:
  struct Seen {
    StackState state;
    uint64_t end = 0;
  };

  bool holds(uint64_t address) const { return address - function_.start < function_.code.size(); }

  void reach(uint64_t address, StackState state) {
    if (!holds(address)) {
      return;
    }
    const auto [seen, is_new] = seen_.try_emplace(address, Seen{state});
    uint32_t& base_slot = seen->second.state.base_slot;
    // Paths may meet with the base register saved in different ways. Few callers need it.
    const bool loses_base = base_slot != state.base_slot && base_slot != STBPF_SLOT_LOST;
    if (is_new || loses_base) {
      waiting_.push_back(address);
    }
    state.base_slot = base_slot = loses_base ? STBPF_SLOT_LOST : base_slot;
    has_failed_ |= seen->second.state != state || state.depth < word_ || state.depth % word_ != 0 ||
                   state.depth >= STBPF_RULE_OFFSET_LIMIT;
  }

  void follow(const cs_insn& instruction, StackState state) {
    const cs_x86_op& target = instruction.detail->x86.operands[0];
    const bool is_jump = cs_insn_group(decoder_, &instruction, CS_GRP_JUMP);
    if (instruction.id == X86_INS_RET) {
      returns_ = true;
      has_failed_ |= state.depth != word_;
      return;
    }
    if (is_jump && target.type == X86_OP_IMM) {
      reach(target.imm, state);
    }
    const uint64_t next = instruction.address + instruction.size;
    if (instruction.id == X86_INS_CALL && target.type == X86_OP_IMM) {
      if (static_cast<uint64_t>(target.imm) == next) {
        // 32-bit code learns its own address this way. Nothing returns, so it is a push.
        state.depth += word_;
      } else if (function_.is_stub) {
        // The C runtime's helpers have no symbols to be found by.
        reach(target.imm, {.depth = word_});
      }
    }
    if (!is_jump && instruction.id != X86_INS_CALL) {
      apply(instruction, state);
    }
    // Until its symbol is bound, a PLT entry jumps to the push that follows.
    const bool is_lazy = function_.is_stub && target.type == X86_OP_MEM && holds(next) &&
                         function_.code[next - function_.start] == kPushNumber;
    if ((instruction.id != X86_INS_JMP || is_lazy) && instruction.id != X86_INS_UD2 &&
        instruction.id != X86_INS_INT3 && instruction.id != X86_INS_HLT) {
      reach(next, state);
    }
  }

  void apply(const cs_insn& instruction, StackState& state) {
    const cs_x86& details = instruction.detail->x86;
    const Role first = role_of(details, 0);
    const bool adjusts = first == Role::sp && details.operands[1].type == X86_OP_IMM;
    if (instruction.id == X86_INS_PUSH) {
      state.depth += word_;
      if (uint32_t* slot = state.slot_of(first); slot != nullptr && *slot == 0) {
        *slot = std::min<int64_t>(state.depth / word_, STBPF_SLOT_LOST);
      }
    } else if (instruction.id == X86_INS_POP) {
      pop(first, state);
    } else if (instruction.id == X86_INS_LEAVE) {
      state.depth = state.fp_depth;
      pop(Role::fp, state);
    } else if (adjusts && (instruction.id == X86_INS_SUB || instruction.id == X86_INS_ADD)) {
      const auto amount = static_cast<int32_t>(details.operands[1].imm);
      state.depth += instruction.id == X86_INS_SUB ? amount : -int64_t{amount};
    } else if (instruction.id == X86_INS_MOV && first == Role::fp &&
               role_of(details, 1) == Role::sp) {
      overwrite(Role::fp, state);
      state.fp_depth = state.depth;
      // Its frame pointer serves as well, and there may be thousands like it.
      has_failed_ |= !function_.is_stub && state.depth == 2 * word_ && seen_.size() <= 3;
    } else {
      overwrite_operands(instruction, state);
    }
  }

  void pop(Role role, StackState& state) {
    uint32_t* slot = state.slot_of(role);
    overwrite(role, state);
    if (slot != nullptr && *slot != STBPF_SLOT_LOST && *slot == state.depth / word_) {
      *slot = 0;
    }
    state.depth -= word_;
  }

  void overwrite(Role role, StackState& state) {
    has_failed_ |= role == Role::sp;
    state.fp_depth = role == Role::fp ? 0 : state.fp_depth;
    if (uint32_t* slot = state.slot_of(role); slot != nullptr && *slot == 0) {
      *slot = STBPF_SLOT_LOST;
    }
  }

  void overwrite_operands(const cs_insn& instruction, StackState& state) {
    cs_regs read{};
    cs_regs written{};
    uint8_t reads = 0;
    uint8_t writes = 0;
    has_failed_ |= cs_regs_access(decoder_, &instruction, read, &reads, written, &writes) != 0;
    for (const uint16_t number : std::span(written, writes)) {
      overwrite(role_of(number), state);
    }
  }

  std::vector<RuleRange> ranges() const {
    std::vector<RuleRange> all;
    for (const auto& [address, seen] : seen_) {
      const uint32_t rule = STBPF_RULE(STBPF_RULE_SP, seen.state.fp_slot, seen.state.base_slot,
                                       static_cast<uint32_t>(seen.state.depth));
      add_range(all, {address, seen.end, rule});
    }
    return all;
  }

  csh decoder_;
  int64_t word_;
  const BareFunction& function_;
  std::map<uint64_t, Seen> seen_;
  std::vector<uint64_t> waiting_;
  bool returns_ = false;
  bool has_failed_ = false;
};

class Analyzer final : public CodeAnalyzer {
 public:
  explicit Analyzer(const Machine& machine) : machine_(machine) {
    is_open_ =
        cs_open(CS_ARCH_X86, machine.word_size == 8 ? CS_MODE_64 : CS_MODE_32, &decoder_) == 0 &&
        cs_option(decoder_, CS_OPT_DETAIL, CS_OPT_ON) == 0;
  }

  ~Analyzer() override { cs_close(&decoder_); }

 private:
  std::vector<RuleRange> follow(const BareFunction& function, size_t& instructions_left) override {
    return is_open_ ? Paths(decoder_, machine_, function).run(instructions_left)
                    : std::vector<RuleRange>();
  }

  const Machine& machine_;
  csh decoder_ = 0;
  bool is_open_ = false;
};

constexpr Machine with_words_of(uint8_t size, uint8_t sp, uint8_t fp, uint8_t pc,
                                uint16_t signal_context) {
  return {.word_size = size,
          .sp = sp,
          .fp = fp,
          .base = 3,
          .pc = pc,
          .signal_pc = static_cast<int8_t>(STBPF_SIGNAL_PC(size)),
          .signal_fp = static_cast<int8_t>(STBPF_SIGNAL_FP(size)),
          .signal_base = static_cast<int8_t>(STBPF_SIGNAL_BASE(size)),
          .signal_context = signal_context,
          .make_analyzer = [](const Machine& machine) -> std::unique_ptr<CodeAnalyzer> {
            return std::make_unique<Analyzer>(machine);
          }};
}

}  // namespace

constinit const Machine kWide = with_words_of(8, 7, 6, 16, STBPF_SIGNAL_SP);
constinit const Machine kNarrow = with_words_of(4, 4, 5, 8, 188);

}  // namespace stbpf::x86
