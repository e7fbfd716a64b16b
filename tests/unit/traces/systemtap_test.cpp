#include <cstdlib>
#include <random>

#include "formats/read/systemtap_reader.h"
#include "tests/unit/traces/sample.h"

namespace stbpf::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

// The parameter says whether files have the framing of SystemTap 5.
class SystemTap : public InScratch, public testing::WithParamInterface<bool> {
 protected:
  static std::string frame(uint32_t sequence, const std::string& payload) {
    const std::array<uint32_t, 2> header{sequence, static_cast<uint32_t>(payload.size())};
    return (GetParam() ? "\xf0\x9f\xa9\xba" : "") + std::string(as_text(bytes_of(header))) +
           payload;
  }

  // Deals `count` records among files at random, and returns their bytes in order.
  std::string deal(size_t files, uint32_t first, uint32_t count, size_t least_size) {
    std::mt19937 random(files);
    std::vector<std::string> bytes(files);
    std::string all;
    for (uint32_t index = 0; index < count; ++index) {
      std::string payload(least_size + random() % 40, '\0');
      std::ranges::generate(payload, [&] { return static_cast<char>(random()); });
      bytes[index < files ? index : random() % files] += frame(first + index, payload);
      all += payload;
    }
    for (size_t cpu = 0; cpu < files; ++cpu) {
      add_file("stpd_cpu" + std::to_string(cpu), bytes[cpu]);
    }
    return all;
  }

  void add_file(const Path& path, const std::string& bytes) {
    write_file(path, bytes);
    paths_.push_back(path);
  }

  std::string merged(bool annotate = false) {
    SystemTapReader reader(paths_, *context_);
    const Schema schema;
    Source source;
    source.schema = &schema;
    RenderOptions options;
    options.annotate = annotate;
    return render(reader, {&source, 1}, options);
  }

  std::vector<Path> paths_;
  std::optional<ReadContext> context_{std::in_place};
};

class SystemTap4 : public SystemTap {};

TEST_P(SystemTap4, GivesWhatStapMergeGives) {
  for (const size_t files : {2, 256}) {
    paths_.clear();
    deal(files, 1, 30000, 1);
    // NOLINTNEXTLINE(cert-env33-c)
    ASSERT_EQ(std::system("stap-merge -o expected stpd_cpu* >/dev/null"), 0);
    EXPECT_TRUE(merged() == contents("expected"));
  }
}

TEST_P(SystemTap, FollowsTheCounterAsItWrapsAndTakesEmptyRecords) {
  for (const uint32_t first : {1U, UINT32_MAX - 1, UINT32_MAX - 9000}) {
    paths_.clear();
    const std::string expected = deal(5, first, 40000, 0);
    add_file("stpd_cpu5", "");
    EXPECT_TRUE(merged() == expected);
    EXPECT_THAT(context_->problems(), IsEmpty());
  }
}

TEST_P(SystemTap, TakesRecordsLargerThanAnEntry) {
  const std::string expected = deal(2, 1, 6, 200'000);
  EXPECT_TRUE(merged() == expected);
}

TEST_P(SystemTap, CountsMissingNumbersAsLost) {
  add_file("out_3", frame(1, "a") + frame(9000, "c"));
  add_file("out_7", frame(2, "b"));
  EXPECT_EQ(merged(true),
            "cpu3 probe0: a\ncpu7 probe0: b\n[lost 8,997 entries: damaged]\ncpu3 probe0: c\n");
}

TEST_P(SystemTap, CountsTheNumbersBeforeTheFirstAsLost) {
  add_file("stpd_cpu0", frame(8, "b"));
  add_file("stpd_cpu1", frame(7, "a"));
  EXPECT_EQ(merged(true), "[lost 6 entries: damaged]\ncpu1 probe0: a\ncpu0 probe0: b\n");
}

TEST_P(SystemTap, JoinsRotatedFilesWithNoFalseLoss) {
  add_file("out_cpu0.10", frame(22, "d") + frame(25, "f"));
  add_file("out_cpu0.9", frame(10, "a") + frame(15, "b"));
  add_file("out_cpu1.4", frame(21, "c") + frame(23, "e"));
  EXPECT_EQ(merged(true),
            "cpu0 probe0: a\ncpu0 probe0: b\ncpu1 probe0: c\ncpu0 probe0: d\ncpu1 probe0: e\n"
            "[lost 1 entry: damaged]\ncpu0 probe0: f\n");
}

TEST_P(SystemTap, NamesACutTailAndGivesTheRest) {
  const std::string whole = frame(1, "one ");
  const std::string last = frame(3, "three");
  add_file("cpu1", frame(2, "two"));
  paths_.emplace_back("cpu0");
  for (size_t kept = 1; kept < last.size(); ++kept) {
    write_file("cpu0", whole + last.substr(0, kept));
    context_.emplace();
    EXPECT_EQ(merged(), "one two");
    EXPECT_THAT(context_->problems(), ElementsAre(testing::StartsWith("cpu0 is damaged at offset " +
                                                                      std::to_string(whole.size()) +
                                                                      ": a record is cut")));
  }
}

TEST_P(SystemTap, GoesOnAfterGarbageOnlyWhereTheFramingAllows) {
  add_file("cpu0", frame(1, "one ") + std::string(300'000, 'x') + frame(2, "two"));
  EXPECT_EQ(merged(), GetParam() ? "one two" : "one ");
  EXPECT_THAT(context_->problems(), mentions("no SystemTap bulk record starts there"));
}

TEST_P(SystemTap, SaysSoWhenFilesAreOfDifferentRuns) {
  add_file("a_0", frame(1, "a") + frame(2, "b"));
  add_file("b_0", frame(1, "c") + frame(2, "d"));
  EXPECT_EQ(merged().size(), 4);
  EXPECT_THAT(context_->problems(), mentions("another run"));
}

INSTANTIATE_TEST_SUITE_P(BothFramings, SystemTap, testing::Bool());
INSTANTIATE_TEST_SUITE_P(PlainFraming, SystemTap4, testing::Values(false));

}  // namespace
}  // namespace stbpf::test
