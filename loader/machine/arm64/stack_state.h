#pragma once

#include "loader/machine/arm64/encoding.h"

namespace stbpf::arm64 {

// The caller's value of the frame pointer or of the link register.
struct Saved {
  int64_t depth = 0;  // of its copy below the CFA, or 0
  bool is_overwritten = false;

  bool operator==(const Saved&) const = default;
};

// The stack before one instruction.
struct StackState {
  int64_t depth = 0;  // of the stack pointer below the CFA
  Saved fp{};
  Saved link{};

  bool is_as_at_entry() const { return depth == 0 && !fp.is_overwritten && !link.is_overwritten; }

  // It counts from the frame pointer if it is given how far below the CFA that points.
  std::optional<uint32_t> rule(std::optional<int64_t> fp_depth = std::nullopt) const;

  // Steps over an instruction that is no call. False if that moves the stack pointer by an amount
  // that is not known.
  bool apply(Word word);
};

}  // namespace stbpf::arm64
