#include <gmock/gmock.h>

#include "loader/machine/arm64/parts.h"

namespace stbpf {
namespace {

using testing::Each;
using testing::ElementsAre;

constexpr uint32_t kPush = 0xa9bf'7bfd;      // stp x29, x30, [sp, -16]!
constexpr uint32_t kPop = 0xa8c1'7bfd;       // ldp x29, x30, [sp], 16
constexpr uint32_t kGrow = 0xd100'83ff;      // sub sp, sp, 32
constexpr uint32_t kShrink = 0x9100'83ff;    // add sp, sp, 32
constexpr uint32_t kSetFp = 0x9100'03fd;     // mov x29, sp
constexpr uint32_t kSpFromFp = 0x9100'03bf;  // mov sp, x29
constexpr uint32_t kAllocate = 0x9100'011f;  // mov sp, x8
constexpr uint32_t kAdd = 0x9100'0400;       // add x0, x0, 1
constexpr uint32_t kCall = 0xd63f'0100;      // blr x8
constexpr uint32_t kJump = 0xd61f'0120;      // br x9
constexpr uint32_t kRet = 0xd65f'03c0;       // ret
constexpr uint32_t kTrap = 0xd420'0020;      // brk 1

constexpr uint32_t cbz(uint32_t instructions_ahead) {
  return 0xb400'0000 | instructions_ahead << 5;
}

constexpr uint32_t kTable = 0;  // its rule stands
constexpr uint32_t kNoFrame = STBPF_LINK_RULE(STBPF_RULE_SP, 0, 0);
constexpr uint32_t kPushed = STBPF_LINK_RULE(STBPF_RULE_SP, STBPF_LINK_WITH_FP | 1, 16);
constexpr FrameShape kSmall{.size = 16, .link_depth = 8};

// One for each instruction. The table has `frame` from the instruction `body` on.
std::vector<uint32_t> rules_of(const std::vector<uint32_t>& words, size_t body, FrameShape frame,
                               size_t instructions_left = 100) {
  const Bytes code{reinterpret_cast<const uint8_t*>(words.data()), words.size() * 4};
  std::vector<uint32_t> rules(words.size(), kTable);
  for (const auto& [start, end, rule] :
       arm64::refine({0, body * 4, code.size(), frame, code}, instructions_left)) {
    std::ranges::fill(std::span(rules).subspan(start / 4, (end - start) / 4), rule);
  }
  return rules;
}

TEST(Arm64CoarseTables, GainAPrologueAndAnEpilogue) {
  EXPECT_THAT(
      rules_of({kPush, kGrow, kCall, kShrink, kPop, kRet}, 2, {.size = 48, .link_depth = 8}),
      ElementsAre(kNoFrame, kPushed, kTable, kTable, kPushed, kNoFrame));
}

TEST(Arm64CoarseTables, AreCorrectedWhereTheyMakeTheFrameTooEarly) {
  EXPECT_THAT(rules_of({kAdd, kPush, kCall, kPop, kRet}, 0, kSmall),
              ElementsAre(kNoFrame, kNoFrame, kTable, kTable, kNoFrame));
}

TEST(Arm64CoarseTables, GainAnEarlyReturnThatFollowsACallWhichNeverReturns) {
  EXPECT_THAT(rules_of({cbz(3), kPush, kCall, kAdd, kRet}, 2, kSmall),
              ElementsAre(kNoFrame, kNoFrame, kTable, kNoFrame, kNoFrame));
}

TEST(Arm64CoarseTables, FollowTheFramePointerPastAnAllocation) {
  const uint32_t from_fp = STBPF_LINK_RULE(STBPF_RULE_FP, STBPF_LINK_WITH_FP | 1, 16);
  EXPECT_THAT(rules_of({kPush, kSetFp, kAllocate, kCall, kSpFromFp, kPop, kRet}, 3,
                       {.from_fp = true, .size = 16, .link_depth = 8}),
              ElementsAre(kNoFrame, kPushed, from_fp, kTable, kTable, kTable, kNoFrame));
}

TEST(Arm64CoarseTables, GainTheEpiloguesOfASwitchsCases) {
  EXPECT_THAT(rules_of({kPush, kJump, kPop, kRet, kCall, kPop, kJump}, 1, kSmall),
              ElementsAre(kNoFrame, kTable, kTable, kNoFrame, kTable, kTable, kNoFrame));
}

TEST(Arm64CoarseTables, TellACaseWithNoFrameFromALandingPad) {
  EXPECT_THAT(
      rules_of({kJump, kPush, kCall, kPop, kRet, kAdd, kRet, kAdd, kCall, kTrap}, 2, kSmall),
      ElementsAre(kNoFrame, kNoFrame, kTable, kTable, kNoFrame, kNoFrame, kNoFrame, kTable, kTable,
                  kTable));
}

TEST(Arm64CoarseTables, GiveNoFrameToAnEarlyCaseThatEndsInATailCall) {
  EXPECT_THAT(
      rules_of({cbz(4), kJump, kAdd, kJump, kPush, kJump, kPop, kRet}, 5, kSmall),
      ElementsAre(kNoFrame, kNoFrame, kNoFrame, kNoFrame, kNoFrame, kTable, kTable, kNoFrame));
}

TEST(Arm64CoarseTables, StandOnceTheFileHasTakenTooLong) {
  EXPECT_THAT(rules_of({kPush, kPop, kRet}, 1, kSmall, 3), ElementsAre(kNoFrame, kTable, kNoFrame));
  EXPECT_THAT(rules_of({kPush, kPop, kRet}, 1, kSmall, 2), Each(kTable));
}

TEST(Arm64CoarseTables, StandForAPartOfAFunctionWhoseFrameWasMadeElsewhere) {
  EXPECT_THAT(rules_of({kAdd, kTrap}, 0, kSmall), Each(kTable));
  EXPECT_THAT(rules_of({kAdd, kCall, kTrap}, 0, kSmall), Each(kTable));
}

TEST(Arm64CoarseTables, StandIfTheCodeDisagreesAtACall) {
  EXPECT_THAT(rules_of({kPush, kGrow, kCall, kShrink, kPop, kRet}, 1, kSmall), Each(kTable));
}

}  // namespace
}  // namespace stbpf
