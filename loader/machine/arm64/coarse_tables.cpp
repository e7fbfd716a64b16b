// Works out the rules that a coarse table leaves out, by following a function's instructions.
#include "loader/machine/arm64/parts.h"
#include "loader/machine/arm64/stack_state.h"

namespace stbpf::arm64 {
namespace {

// Further down than anything is saved.
constexpr int64_t kUnknownDepth = int64_t{1} << 40;
// Trials that fail may go over the same code again.
constexpr size_t kVisitsOfEachInstruction = 8;

struct State {
  StackState stack;
  std::optional<int64_t> fp_depth{};  // while it points into the frame

  void apply(Word word) {
    const auto addition = addition_of(word);
    if (!stack.apply(word)) {
      const bool from_fp = addition && addition->from == kFp && fp_depth;
      stack.depth = from_fp ? *fp_depth - addition->amount : kUnknownDepth;
    } else if (addition && addition->to == kFp && addition->from == kSp) {
      fp_depth = stack.depth - addition->amount;
    } else if (fp_depth && (registers_written(word) >> kFp & 1) != 0) {
      fp_depth.reset();
    }
  }
};

// The code is taken in trials, each as far as the next calls. A trial counts only if it agrees with
// the table at those, with earlier trials where it meets them, and leaves with the stack as it was
// at entry. That tells a call that never returns, and whether a switch's case has a frame.
class Refiner {
 public:
  Refiner(const CoarseFunction& function, size_t& visits_left)
      : function_(function),
        seen_(function.code.size() / kWidth),
        visits_left_(visits_left),
        own_visits_left_(seen_.size() * kVisitsOfEachInstruction) {}

  std::vector<RuleRange> run() {
    if (!follow({0, {}})) {
      return {};
    }
    // What is left is reached through a table: a switch's cases, and landing pads.
    for (size_t index = 0; index < seen_.size(); ++index) {
      const std::optional<State> at_entry = jumps_with_no_frame_ ? State() : std::optional<State>();
      // A case that ends in an indirect jump agrees with anything, so the table's view goes first.
      const bool is_early = function_.start + index * kWidth < function_.body;
      for (const std::optional<State>& state :
           {is_early ? at_entry : at_switch_, is_early ? at_switch_ : at_entry, at_call_}) {
        if (state && !seen_[index]) {
          follow({index, *state});
        }
      }
    }
    return ranges();
  }

 private:
  struct Place {
    size_t index = 0;
    State state;
  };

  struct Seen {
    FrameShape shape;
    uint32_t rule = 0;
  };

  // What one trial has come across.
  struct Trial {
    std::vector<size_t> visited;
    std::vector<Place> waiting;
    std::vector<Place> after_calls;
    std::optional<State> at_switch;
    bool jumps_with_no_frame = false;
  };

  bool follow(const Place& start) {
    const bool agrees = try_from(start);
    while (!after_calls_.empty()) {
      const Place next = after_calls_.back();
      after_calls_.pop_back();
      try_from(next);
    }
    return agrees;
  }

  bool try_from(const Place& start) {
    trial_.visited.clear();
    trial_.after_calls.clear();
    trial_.at_switch = at_switch_;
    trial_.jumps_with_no_frame = jumps_with_no_frame_;
    for (trial_.waiting.assign(1, start); !trial_.waiting.empty();) {
      const Place next = trial_.waiting.back();
      trial_.waiting.pop_back();
      if (!visit(next.index, next.state)) {
        for (const size_t index : trial_.visited) {
          seen_[index].reset();
        }
        return false;
      }
    }
    for (const Place& place : trial_.after_calls) {
      after_calls_.push_back(place);
      at_call_ = place.state;
    }
    at_switch_ = trial_.at_switch;
    jumps_with_no_frame_ = trial_.jumps_with_no_frame;
    return true;
  }

  Seen describe(const State& state) const {
    const auto fp_depth = function_.frame.from_fp ? state.fp_depth : std::nullopt;
    return {{fp_depth.has_value(), fp_depth.value_or(state.stack.depth), state.stack.link.depth},
            state.stack.rule(fp_depth).value_or(STBPF_NO_RULE(STBPF_STATUS_BAD_UNWIND_INFO))};
  }

  bool visit(size_t index, State state) {
    if (index >= seen_.size()) {
      return state.stack.is_as_at_entry();
    }
    const Seen here = describe(state);
    if (const std::optional<Seen>& earlier = seen_[index]) {
      return earlier->shape == here.shape;
    }
    if (visits_left_ == 0 || own_visits_left_ == 0 || here.shape.size < 0) {
      return false;
    }
    --visits_left_;
    --own_visits_left_;
    seen_[index] = here;
    trial_.visited.push_back(index);
    const Word word{load<uint32_t>(&function_.code[index * kWidth])};
    if (may_change_flow(word)) {
      const auto instruction =
          decoder_->decode(function_.code.subspan(index * kWidth, kWidth), index * kWidth, 0);
      if (!instruction || instruction->flow != Flow::next) {
        return instruction && branch(*instruction, state, here.shape);
      }
    }
    state.apply(word);
    trial_.waiting.push_back({index + 1, state});
    return true;
  }

  bool branch(const Instruction& instruction, State state, const FrameShape& shape) {
    const size_t next = instruction.end() / kWidth;
    if (instruction.flow == Flow::call || instruction.flow == Flow::indirect_call) {
      state.stack.link.is_overwritten = true;
      trial_.after_calls.push_back({next, state});
      return shape == function_.frame;
    }
    if (instruction.has_target()) {
      trial_.waiting.push_back({instruction.target / kWidth, state});
    }
    if (instruction.falls_through()) {
      trial_.waiting.push_back({next, state});
    }
    if (instruction.flow == Flow::indirect_jump && shape == function_.frame) {
      trial_.at_switch = state;
    } else if (instruction.flow == Flow::indirect_jump || instruction.flow == Flow::ret) {
      trial_.jumps_with_no_frame |= instruction.flow == Flow::indirect_jump;
      return state.stack.is_as_at_entry();
    }
    return true;
  }

  // A function that never makes the table's frame is only a part of another.
  std::vector<RuleRange> ranges() const {
    std::vector<RuleRange> all;
    bool makes_frame = false;
    uint64_t address = function_.start;
    for (const std::optional<Seen>& seen : seen_) {
      const bool has_frame = seen && seen->shape == function_.frame;
      makes_frame |= has_frame;
      if (seen && (!has_frame || address < function_.body)) {
        add_range(all, {address, address + kWidth, seen->rule});
      }
      address += kWidth;
    }
    return makes_frame ? all : std::vector<RuleRange>();
  }

  const CoarseFunction& function_;
  std::unique_ptr<Decoder> decoder_ = kArm64.decoder();
  std::vector<std::optional<Seen>> seen_;  // by instruction
  size_t& visits_left_;
  size_t own_visits_left_;
  Trial trial_;
  std::vector<Place> after_calls_;
  std::optional<State> at_call_;
  std::optional<State> at_switch_;
  bool jumps_with_no_frame_ = false;
};

}  // namespace

std::vector<RuleRange> refine(const CoarseFunction& function, size_t& instructions_left) {
  return Refiner(function, instructions_left).run();
}

}  // namespace stbpf::arm64
