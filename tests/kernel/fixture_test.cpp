#include "tests/kernel/fixture/fixture.h"

namespace stbpf::test {
namespace {

TEST(Fixture, GivesACommandsStatusAndOutput) {
  const Result result = run_shell("echo '{\"a\": [7]}'; echo trouble >&2; exit 5");
  EXPECT_TRUE(exited(result, 5));
  EXPECT_EQ(json_lines(result.out).at(0)["a"][0].count(), 7);
  EXPECT_EQ(result.err, "trouble\n");
}

TEST(Fixture, FailsACommandThatHangs) {
  EXPECT_ANY_THROW(run({"sleep", "60"}, {.timeout = std::chrono::seconds(0)}));
}

}  // namespace
}  // namespace stbpf::test
