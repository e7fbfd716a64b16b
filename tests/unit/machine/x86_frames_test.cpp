#include <gmock/gmock.h>

#include "loader/machine/x86_64/parts.h"

namespace stbpf {
namespace {

using testing::FieldsAre;

TEST(X86Frames, LoseOnlyTheBaseRegisterWherePathsDifferInIt) {
  // jz 1f; xor %ebx, %ebx; 1: nop; ret
  const std::vector<uint8_t> code{0x74, 0x02, 0x31, 0xdb, 0x90, 0xc3};
  EXPECT_THAT(
      x86::kNarrow.make_analyzer(x86::kNarrow)->analyze({code}),
      testing::ElementsAre(FieldsAre(0, 4, STBPF_RULE(STBPF_RULE_SP, 0, 0, 4)),
                           FieldsAre(4, 6, STBPF_RULE(STBPF_RULE_SP, 0, STBPF_SLOT_LOST, 4))));
}

}  // namespace
}  // namespace stbpf
