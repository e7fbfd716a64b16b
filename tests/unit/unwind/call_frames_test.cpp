#include "loader/unwind/call_frames.h"

#include <dwarf.h>
#include <gmock/gmock.h>

#include "loader/machine/arm64/parts.h"

namespace stbpf {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::IsEmpty;
using Program = std::vector<uint8_t>;

constexpr uint8_t kFp = 6;
constexpr uint8_t kSp = 7;
constexpr uint8_t kLink = 15;
constexpr uint8_t kStart = 100;
constexpr uint8_t kSize = 40;
constexpr uint32_t kNoFrame = STBPF_LINK_RULE(STBPF_RULE_SP, 0, 0);
constexpr uint32_t kFrame = STBPF_LINK_RULE(STBPF_RULE_SP, 1, 32);
constexpr uint32_t kFromFp = STBPF_LINK_RULE(STBPF_RULE_FP, 1, 16);

// arm64's ways, with register numbers that every build has room for.
const Machine kLinked = [] {
  Machine machine = arm64::kWide;
  machine.fp = kFp;
  machine.sp = kSp;
  machine.base = kLink;
  machine.pc = kLink + 1;
  return machine;
}();

const Program kMakesFrame{DW_CFA_advance_loc | 8, DW_CFA_def_cfa_offset, 32, DW_CFA_offset | kLink,
                          1};

FrameSections one_function(const Program& program) {
  Program table{12, 0, 0, 0, 0xff, 0xff, 0xff, 0xff, 1, 0, 1, 0x78, kLink, DW_CFA_def_cfa, kSp, 0};
  const auto length = static_cast<uint8_t>(12 + program.size());
  table.insert(table.end(), {length, 0, 0, 0, 0, 0, 0, 0, kStart, 0, 0, 0, kSize, 0, 0, 0});
  table.insert(table.end(), program.begin(), program.end());
  return {.machine = &kLinked, .address_size = 4, .code = {{0, 4096, 0}}, .debug_frame = table};
}

TEST(CallFrames, AreCoarseIfTheyMakeAFrameAndNeverTakeItDown) {
  const std::vector<CoarseFunction> coarse =
      CallFrames(one_function(kMakesFrame)).coarse_functions();
  ASSERT_EQ(coarse.size(), 1);
  EXPECT_THAT(coarse[0],
              FieldsAre(kStart, kStart + 8, kStart + kSize, FieldsAre(false, 32, 8), IsEmpty()));

  // The body may go on after an epilogue.
  Program exact = kMakesFrame;
  exact.insert(exact.end(),
               {DW_CFA_advance_loc | 8, DW_CFA_remember_state, DW_CFA_def_cfa_offset, 0,
                DW_CFA_restore | kLink, DW_CFA_advance_loc | 4, DW_CFA_restore_state});
  EXPECT_THAT(CallFrames(one_function(exact)).coarse_functions(), IsEmpty());
  EXPECT_THAT(CallFrames(one_function({})).coarse_functions(), IsEmpty());
}

TEST(CallFrames, GiveBothWalkersTheSameCorrections) {
  CallFrames frames(one_function(kMakesFrame));
  frames.correct({{kStart + 4, kStart + 12, kFromFp}, {kStart + 36, kStart + 40, kNoFrame}});
  const uint32_t outside = frames.find(0).rule;
  const std::vector<stbpf_row> rows = frames.rows(100);
  EXPECT_THAT(rows,
              ElementsAre(FieldsAre(0, outside), FieldsAre(kStart, kNoFrame),
                          FieldsAre(kStart + 4, kFromFp), FieldsAre(kStart + 12, kFrame),
                          FieldsAre(kStart + 36, kNoFrame), FieldsAre(kStart + kSize, outside)));
  for (size_t next = 1; next < rows.size(); ++next) {
    EXPECT_EQ(frames.find(rows[next].start - 1).rule, rows[next - 1].value);
    EXPECT_EQ(frames.find(rows[next].start).rule, rows[next].value);
  }
  EXPECT_EQ(frames.find(kStart + 4).rules.cfa.number, kFp);
  EXPECT_EQ(frames.find(kStart + 4).rules.registers[0].kind, Location::Kind::undefined);
  EXPECT_EQ(frames.find(kStart + 36).rules.registers[0].kind, Location::Kind::same);
}

}  // namespace
}  // namespace stbpf
