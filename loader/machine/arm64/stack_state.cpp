#include "loader/machine/arm64/stack_state.h"

#include "loader/machine/frames.h"

namespace stbpf::arm64 {
namespace {

void apply_to_stack(const Transfer& transfer, StackState& state) {
  int64_t depth = state.depth - transfer.offset;
  for (const std::optional<uint8_t>& number : {transfer.first, transfer.second}) {
    Saved* saved = number == kFp ? &state.fp : number == kLink ? &state.link : nullptr;
    if (saved != nullptr && transfer.is_load) {
      const bool restores = transfer.size == 8 && saved->depth == depth && depth != 0;
      *saved = restores ? Saved() : Saved{saved->depth, true};
    } else if (saved != nullptr && *saved == Saved() && transfer.size == 8) {
      saved->depth = depth;
    }
    depth -= transfer.size;
  }
  state.depth -= transfer.base_change;
}

}  // namespace

std::optional<uint32_t> StackState::rule(std::optional<int64_t> fp_depth) const {
  const int64_t offset = fp_depth.value_or(depth);
  const bool with_fp = link.depth != 0 && fp.depth == link.depth + 8;
  const auto bits = link.depth != 0 ? link_bits(link.depth, offset, with_fp) : 0;
  if (!bits || offset < 0 || offset >= STBPF_RULE_OFFSET_LIMIT || offset % 8 != 0 ||
      (link.is_overwritten && link.depth == 0) || (fp.is_overwritten && !with_fp)) {
    return std::nullopt;
  }
  const stbpf_rule_kind kind = fp_depth ? STBPF_RULE_FP : STBPF_RULE_SP;
  return STBPF_LINK_RULE(kind, *bits, static_cast<uint32_t>(offset));
}

bool StackState::apply(Word word) {
  const auto transfer = transfer_of(word);
  const auto addition = addition_of(word);
  if (transfer && transfer->base == kSp) {
    apply_to_stack(*transfer, *this);
    return true;
  }
  if (addition && addition->to == kSp && addition->from == kSp) {
    depth -= addition->amount;
    return true;
  }
  const uint32_t written = registers_written(word);
  fp.is_overwritten |= (written >> kFp & 1) != 0;
  link.is_overwritten |= (written >> kLink & 1) != 0;
  return written >> kSp == 0;
}

}  // namespace stbpf::arm64
