// stbpf's frames beside libdw's, wherever in a program it is stopped.
#include <fmt/format.h>

#include <filesystem>

#include "tests/kernel/fixture/fixture.h"

namespace stbpf::test {
namespace {

struct Build {
  std::string name;
  std::string walker;  // "late" leaves every stack to the loader
};

std::ostream& operator<<(std::ostream& out, const Build& build) {
  return out << build.name << "_" << build.walker;
}

class EveryFrame : public testing::TestWithParam<Build> {};

std::string addresses_of(const Json& stack, size_t most = SIZE_MAX) {
  std::string text;
  const std::vector<Json> frames = stack["frames"].items();
  for (const Json& frame : std::span(frames).first(std::min(most, frames.size()))) {
    text += frame["address"].text() + " ";
  }
  return text;
}

// On a busy machine a stop can land in the C runtime's start-up code, where libdw can only guess.
bool has_neither_table_nor_frame(const Json& symbol) {
  const std::string name = symbol.dump();
  return name == R"("frame_dummy")" || name == R"("register_tm_clones")" || name == R"("_init")";
}

// arm64's table for it is wrong, so libdw is right only as far as the function that was calling.
// Gives how many frames that is, or 0 if the stack is not in it.
size_t frames_through_lazy_binder(const Json& stack) {
  const std::vector<Json> frames = stack["frames"].items();
  const auto in_linker = [](const Json& frame) {
    return frame["module"].dump().find("/ld-") != std::string::npos;
  };
  const auto first = std::ranges::find_if(frames, in_linker);
  const auto caller = std::find_if_not(first, frames.end(), in_linker);
  if (!kIsArm64 || caller == frames.end()) {
    return 0;
  }
  // The linker exports the functions that others call by name, so a stripped one names those.
  const std::string entered = (*std::prev(caller))["symbol"].dump();
  const bool may_be_binder = entered == "null" || entered == R"("_dl_runtime_resolve")";
  return may_be_binder ? caller - frames.begin() + 1 : 0;
}

Result stop_at(size_t points, const Build& build) {
  std::filesystem::create_symlink(workload("system/" DYNAMIC_LINKER), DYNAMIC_LINKER);
  return run_stbpf({"run", program("stops"), "--format", "json", "-o", "stacks.json", "--",
                    workload("stepper"), std::to_string(points), workload("stacks_" + build.name),
                    build.walker});
}

TEST_P(EveryFrame, IsTheOneThatLibdwFinds) {
  const size_t points = in_guest() ? 500 : 3000;
  const Result result = stop_at(points, GetParam());
  ASSERT_TRUE(exited(result, 0));
  std::vector<std::string> expected = lines(result.out);
  const std::vector<Json> stacks = json_lines(contents("stacks.json"));
  ASSERT_EQ(expected.size(), points) << result.err;
  ASSERT_EQ(stacks.size(), points);

  size_t compared = 0;
  for (size_t point = 0; point < points; ++point) {
    expected[point].erase(0, 1);
    const std::string frames = addresses_of(stacks[point]);
    // The table of glibc's 32-bit memcpy is wrong, and leads libdw out of the code.
    const Json last = stacks[point]["frames"].items().back()["symbol"];
    const bool may_stop = GetParam().name == "c_32" && last.dump() == R"("memcpy")";
    if (const size_t known = frames_through_lazy_binder(stacks[point]);
        known != 0 && frames != expected[point]) {
      ASSERT_THAT(expected[point], testing::StartsWith(addresses_of(stacks[point], known)));
      ASSERT_EQ(last.dump(), R"("_start")") << stacks[point].dump();
      continue;
    }
    if (expected[point].ends_with("!?")) {
      ASSERT_TRUE(may_stop && stacks[point].has("incomplete")) << stacks[point].dump();
      ASSERT_EQ(frames + "!?", expected[point]);
      continue;
    }
    if (stacks[point].has("incomplete") && has_neither_table_nor_frame(last)) {
      ASSERT_THAT(expected[point], testing::StartsWith(frames)) << stacks[point].dump();
      continue;
    }
    ASSERT_TRUE(may_stop || !stacks[point].has("incomplete")) << stacks[point].dump();
    // It takes arm64's return from a signal for the start of the stack.
    if (expected[point].ends_with('?') ||
        (kIsArm64 && stacks[point].dump().find("__kernel_rt_sigreturn") != std::string::npos)) {
      // libdw stops in a PLT with no table, at the dynamic linker's entry point, and in a 32-bit
      // frame that was realigned.
      const std::string known = expected[point].substr(0, expected[point].size() - 1);
      ASSERT_THAT(frames, testing::StartsWith(known)) << stacks[point].dump();
    } else {
      ASSERT_EQ(frames, expected[point]) << stacks[point].dump();
      ++compared;
    }
  }
  EXPECT_GT(compared, points / 4);
}

const std::vector<Build> kBuilds{
    {"c", "bpf"},    {"c", "late"},    {"c_static", "bpf"}, {"c_debug_frame", "bpf"},
    {"cxx", "bpf"},  {"cxx", "late"},
#ifdef __x86_64__
    {"c_32", "bpf"}, {"c_32", "late"}, {"c_clang", "bpf"},  {"rust", "bpf"},
#endif
};

INSTANTIATE_TEST_SUITE_P(Unwinding, EveryFrame, testing::ValuesIn(kBuilds),
                         testing::PrintToStringParamName());

#ifdef __aarch64__
std::string callers_in(const std::string& addresses) {
  return addresses.substr(addresses.find(' ') + 1);
}

// LLVM 14's tables lead libdw astray in prologues and epilogues. But one instruction can only call,
// return, or leave the callers as they are.
class Callers : public testing::TestWithParam<Build> {};

TEST_P(Callers, ChangeOnlyAtCallsAndReturns) {
  const size_t points = 2000;
  const Result result = stop_at(points, GetParam());
  ASSERT_TRUE(exited(result, 0));
  const std::vector<std::string> of_libdw = lines(result.out);
  const std::vector<Json> stacks = json_lines(contents("stacks.json"));
  ASSERT_EQ(of_libdw.size(), points) << result.err;
  ASSERT_EQ(stacks.size(), points);

  size_t steps = 0;
  size_t agreed = 0;
  for (size_t point = 1; point < points; ++point) {
    ASSERT_FALSE(stacks[point].has("incomplete")) << stacks[point].dump();
    const std::string before = addresses_of(stacks[point - 1]);
    const std::string after = addresses_of(stacks[point]);
    if (of_libdw[point].starts_with('+')) {
      const std::string after_call =
          fmt::format("{:#x} {}", std::stoull(before, nullptr, 16) + 4, callers_in(before));
      const bool has_returned = after == callers_in(before);
      ASSERT_TRUE(callers_in(after) == callers_in(before) || callers_in(after) == after_call ||
                  has_returned)
          << stacks[point - 1].dump() << "\n"
          << stacks[point].dump();
      ++steps;
    }
    agreed += after == of_libdw[point].substr(1) ? 1 : 0;
  }
  EXPECT_GT(steps, points / 2);
  EXPECT_GT(agreed, points / 4);
}

INSTANTIATE_TEST_SUITE_P(Unwinding, Callers,
                         testing::Values(Build{"rust", "bpf"}, Build{"c_clang", "bpf"},
                                         Build{"c_clang", "late"}),
                         testing::PrintToStringParamName());
#endif

}  // namespace
}  // namespace stbpf::test
