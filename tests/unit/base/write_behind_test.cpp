#include "formats/base/write_behind.h"

#include <gtest/gtest.h>

#include "formats/base/output.h"
#include "formats/base/units.h"

namespace stbpf {
namespace {

TEST(WriteBehind, ALargeFileKeepsEveryByte) {
  const Path path = Path(testing::TempDir()) / "stbpf-write-behind";
  const auto block = [](int index) { return std::string(kMiB, static_cast<char>(index)); };
  Output output = Output::create(path);
  for (int index = 0; index < 120; ++index) {
    output.append(block(index));
  }
  output.finish();
  const std::string contents = read_file(path, kGiB);
  remove(path);
  ASSERT_EQ(contents.size(), 120 * kMiB);
  for (int index = 0; index < 120; ++index) {
    EXPECT_TRUE(contents.compare(index * kMiB, kMiB, block(index)) == 0) << index;
  }
}

}  // namespace
}  // namespace stbpf
