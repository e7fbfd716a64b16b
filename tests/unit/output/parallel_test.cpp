#include <gmock/gmock.h>

#include <random>

#include "formats/base/error.h"
#include "tests/unit/output/samples.h"

namespace stbpf::test {
namespace {

const std::vector<RenderOptions> kForms = {
    Capture::options_for(Format::text), Capture::options_for(Format::text, true),
    Capture::options_for(Format::json), Capture::options_for(Format::xml)};

class CountedSymbolizer : public FakeSymbolizer {
 public:
  explicit CountedSymbolizer(size_t& copies) : copies_(copies) {}

  std::unique_ptr<Symbolizer> for_another_thread() const override {
    ++copies_;
    return std::make_unique<CountedSymbolizer>(copies_);
  }

 private:
  size_t& copies_;
};

// As a reader does, it gives entries in batches that do not last, and now and then cuts a stretch.
class Batches final : public EntryStream {
 public:
  Batches(std::span<const Entry> entries, bool cuts, uint32_t seed)
      : rest_(entries), cuts_(cuts), random_(seed) {}

  std::span<const Entry> next() override {
    const std::span<const Entry> taken = take(256);
    batch_ = std::vector(taken.begin(), taken.end());
    return batch_;
  }

  std::unique_ptr<EntryStream> cut() override {
    return cuts_ && !rest_.empty() && random_() % 3 == 0
               ? std::make_unique<Batches>(take(3000), false, random_())
               : nullptr;
  }

 private:
  std::span<const Entry> take(size_t most) {
    const auto taken = rest_.first(std::min<size_t>(rest_.size(), 1 + random_() % most));
    rest_ = rest_.subspan(taken.size());
    return taken;
  }

  std::span<const Entry> rest_;
  bool cuts_;
  std::mt19937 random_;
  std::vector<Entry> batch_;
};

// The parameter is whether the entries come in stretches too.
class Threads : public testing::TestWithParam<bool> {
 protected:
  struct Rendered {
    std::string text;
    std::vector<std::pair<uint64_t, uint64_t>> losses;
    uint64_t undecoded = 0;
  };

  RenderNotes write_all(RenderOptions options, size_t threads, const Path& path) {
    options.threads = threads;
    Source source = capture_.source();
    source.symbolizer = symbolizer_;
    Batches batches(entries_, GetParam(), random_());
    const auto renderer = make_output(options, {&source, 1}, path);
    while (renderer->write_from(batches)) {
    }
    return renderer->finish();
  }

  Rendered render(const RenderOptions& options, size_t threads) {
    const Descriptor file(memfd_create("output", MFD_CLOEXEC));
    const Path path = "/proc/self/fd/" + std::to_string(file.get());
    const RenderNotes notes = write_all(options, threads, path);
    Rendered rendered{read_file(path, 1 << 30), {}, notes.undecoded_records};
    for (const LossOffset& loss : notes.loss_offsets) {
      rendered.losses.emplace_back(loss.offset, loss.count);
    }
    return rendered;
  }

  void expect_the_same_on_any_number(const RenderOptions& options) {
    const Rendered alone = render(options, 1);
    for (const size_t threads : {2, 7}) {
      copies_ = 0;
      const Rendered shared = render(options, threads);
      EXPECT_TRUE(shared.text == alone.text) << format_name(options.format) << " on " << threads;
      EXPECT_EQ(shared.losses, alone.losses);
      EXPECT_EQ(shared.undecoded, alone.undecoded);
      EXPECT_THAT(copies_, testing::AllOf(testing::Ge(2), testing::Le(threads)));
    }
  }

  void add_some_of(std::span<const Entry> choices, size_t count) {
    while (count-- != 0) {
      entries_.push_back(choices[random_() % choices.size()]);
      entries_.back().time = kStart.monotonic_ns + 100'003 * entries_.size();
    }
  }

  Capture capture_;
  std::vector<Entry> entries_;
  size_t copies_ = 0;
  CountedSymbolizer counted_{copies_};
  Symbolizer* symbolizer_ = &counted_;
  std::mt19937 random_{1};  // NOLINT(cert-msc32-c,cert-msc51-cpp)
};

TEST_P(Threads, WriteWhatOneWritesWhereverLinesLossesAndSummariesFall) {
  add_every_record(capture_);
  capture_.add(STBPF_TAG_TEXT, "");
  capture_.add(STBPF_TAG_TEXT, "\n");
  capture_.add(0xfff0, "unknown");
  const size_t ordinary = capture_.entries().size();
  capture_.add_loss(3);
  add_summaries(capture_);
  const std::span<const Entry> all = capture_.entries();
  // Each stretch is followed by one of the entries that depend on others, the lone bytes last.
  for (size_t rare = ordinary; rare <= all.size(); ++rare) {
    add_some_of(all.subspan(1, ordinary - 1), 4000 + random_() % 8000);
    entries_.push_back(all[rare % all.size()]);
  }
  for (const RenderOptions& options : kForms) {
    expect_the_same_on_any_number(options);
  }
}

TEST_P(Threads, WriteWhatOneWritesOfEntriesThatMakeMuchText) {
  capture_.add(STBPF_TAG_TEXT, "open line");
  capture_.add(STBPF_TAG_SPAN_END, "");
  capture_.add(STBPF_TAG_TEXT, std::string(60'000, 'x'));
  const TestRecord wide{add_printf_event(capture_.schema, "%1000d"), capture_.pack<int64_t>(7)};
  capture_.add(std::vector(5000, wide));
  const std::span<const Entry> all = capture_.entries();
  add_some_of(all.first(2), 5000);
  add_some_of(all, 60);
  expect_the_same_on_any_number(kForms.front());
}

TEST_P(Threads, AreNotUsedForASmallOutputOrWithASymbolizerThatCannotBeShared) {
  add_every_record(capture_);
  add_some_of(capture_.entries(), 1000);
  render(kForms.back(), 4);
  // A reader cuts no stretch from so few.
  EXPECT_EQ(copies_ != 0, GetParam());

  add_some_of(capture_.entries(), 10'000);
  const std::string shared = render(kForms.back(), 4).text;
  symbolizer_ = capture_.source().symbolizer;
  EXPECT_TRUE(render(kForms.back(), 4).text == shared);
}

TEST_P(Threads, AFailedWriteIsTheCallersError) {
  capture_.add(STBPF_TAG_TEXT, "short");
  add_some_of(capture_.entries(), 100'000);
  EXPECT_THAT([&] { write_all(kForms.front(), 4, "/dev/full"); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("No space")));
  EXPECT_GE(copies_, 2);
}

INSTANTIATE_TEST_SUITE_P(Cut, Threads, testing::Bool());

}  // namespace
}  // namespace stbpf::test
