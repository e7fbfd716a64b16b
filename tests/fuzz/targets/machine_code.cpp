// The bytes of a function, and of its exception table.
// Sources: loader/machine loader/returns/landing_pads.cpp
// Libraries: capstone

#include "loader/machine/arm64/parts.h"
#include "loader/machine/breakpoint_rules.h"
#include "loader/machine/x86_64/parts.h"
#include "loader/returns/landing_pads.h"
#include "tests/fuzz/fuzzer.h"

namespace stbpf {

constexpr uint64_t kStart = 0x1000;

void fuzz(Bytes input) {
  read_landing_pads(input);
  for (const Architecture* architecture : {&kI386, &kAmd64, &kArm64}) {
    const uint64_t entry = entry_offset(input, *architecture);
    require(entry == 0 || !breakpoint_refusal(input, entry, *architecture));
    breakpoint_refusal(input, input.size() / 2, *architecture);
    require(breakpoint_refusal(input, input.size(), *architecture).has_value());
  }
  for (const Machine* machine : {&x86::kNarrow, &x86::kWide, &arm64::kWide}) {
    const BareFunction function{input, kStart, kStart, input.size() % 2 == 0};
    for (const RuleRange& range : machine->make_analyzer(*machine)->analyze(function)) {
      require(range.start < range.end && range.end <= kStart + input.size());
    }
  }
  const CoarseFunction coarse{
      kStart, kStart + 8, kStart + input.size(), {input.size() % 2 == 0, 16, 8}, input};
  uint64_t reached = kStart;
  size_t instructions_left = input.size();
  for (const RuleRange& range : arm64::refine(coarse, instructions_left)) {
    require(reached <= range.start && range.start < range.end && range.end <= coarse.end);
    reached = range.end;
  }
}

}  // namespace stbpf
