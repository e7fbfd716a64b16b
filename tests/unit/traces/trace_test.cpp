#include <fmt/format.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>
#include <random>

#include "formats/merge/merger.h"
#include "formats/output/raw/dump_writer.h"
#include "formats/store/piece_start.h"
#include "formats/wire/packet_builder.h"
#include "tests/unit/traces/sample.h"

namespace stbpf::test {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

template <typename Keep>
Numbers those_of(const Sample& sample, Keep keep) {
  Numbers numbers = from_to(1, sample.entries);
  std::erase_if(numbers, [&](uint64_t number) { return !keep(number); });
  return numbers;
}

void make_loss(Packet& packet) {
  packet.header.loss_cause = STBPF_LOSS_BUFFER_FULL;
  packet.header.size = 0;
}

using Trace = InScratch;

TEST_F(Trace, GivesBackEveryEntryInOrder) {
  for (const stbpf_order order : {STBPF_ORDER_SEQUENCE, STBPF_ORDER_CLOCK}) {
    for (const bool compress : {false, true}) {
      const Sample sample{.entries = 40000, .cpus = 5, .entries_per_round = 1500, .order = order};
      sample.write("t", {.compress = compress});
      expect_whole(read_all({"t/"}), from_to(1, sample.entries));
    }
  }
}

TEST_F(Trace, RendersAsThePacketsDoLive) {
  const Sample sample;
  const Metadata metadata = sample.metadata();
  std::vector<Packet> packets = sample.packets();
  make_loss(packets[7]);
  write_trace("t", metadata, packets, {.compress = true});
  const Source source = source_of(metadata, nullptr);
  for (const Format format : {Format::text, Format::json, Format::xml}) {
    Merger live;
    std::ranges::for_each(packets, [&](const Packet& packet) { live.add(packet); });
    live.close();
    RenderOptions options;
    options.format = format;
    options.annotate = true;
    const std::string expected = render(live, {&source, 1}, options);
    EXPECT_THAT(expected, HasSubstr("buffer_full"));
    EXPECT_EQ(render({"t"}, options), expected);
  }
}

TEST_F(Trace, WithNoEntryIsComplete) {
  Sample{.entries = 0}.write("t");
  expect_whole(read_all({"t"}), {});
}

TEST_F(Trace, OpensFromManyFiles) {
  const Sample sample{.entries = 5000, .cpus = 256, .entries_per_round = 700};
  sample.write("t");
  EXPECT_EQ(packet_files("t").size(), 256);
  expect_whole(read_all({"t"}), from_to(1, sample.entries));
}

TEST_F(Trace, NamedTwiceOrFileByFileIsReadOnce) {
  Sample().write("t");
  expect_whole(read_all({"t", "./t/"}), from_to(1, 1000));
  expect_whole(read_all(packet_files("t")), from_to(1, 1000));
  expect_whole(read_all({"t/cpu1.packets", "t/metadata.json", "t/cpu2.packets"}), from_to(1, 1000));
}

TEST_F(Trace, BesideItsCopyIsReadOnceAndEachSuppliesWhatTheOtherLacks) {
  Sample().write("t");
  fs::copy("t", "copy");
  expect_whole(read_all({"t", "copy"}), from_to(1, 1000));
  fs::remove("t/cpu0.packets");
  fs::resize_file("t/cpu1.packets", 500);
  fs::remove("copy/cpu2.packets");
  expect_whole(read_all({"t", "copy"}), from_to(1, 1000));
}

TEST_F(Trace, TakesAtMost32BytesForTwoLongsAnd11Compressed) {
  constexpr uint64_t kEntries = 200'000;
  PacketBuilder lane(new_packet_header(STBPF_ORDER_SEQUENCE, 0, 0));
  std::vector<Packet> packets;
  std::mt19937 random(1);
  for (uint64_t number = 1, time = 0; number <= kEntries; ++number) {
    lane.add_record(STBPF_TAG_FIRST_EVENT, bytes_of(std::array{number, number * 12345}));
    lane.end_entry(0, number, time += 200 + random() % 64);
    if (lane.full() || number == kEntries) {
      packets.push_back(lane.take());
    }
  }
  write_trace("plain", Sample().metadata(), packets);
  write_trace("small", Sample().metadata(), packets, {.compress = true});
  EXPECT_LE(fs::file_size("plain/cpu0.packets"), 32 * kEntries);
  EXPECT_LE(fs::file_size("small/cpu0.packets"), 11 * kEntries);
}

TEST_F(Trace, KeepsTheTotalsOfItsCapture) {
  const Sample sample;
  std::vector<Packet> packets = sample.packets();
  make_loss(packets[4]);
  create_trace_directory("t", false);
  TraceWriter writer("t", sample.metadata(), {});
  EXPECT_FALSE(load_metadata("t").totals);
  std::ranges::for_each(packets, [&](const Packet& packet) { writer.add(packet); });
  writer.set_shortfalls({.missed = 5, .full_maps = {"counts"}});
  writer.finish();

  const Totals totals = load_metadata("t").totals.value();
  EXPECT_EQ(totals.tally.lost_by_cause[STBPF_LOSS_BUFFER_FULL], packets[4].count());
  EXPECT_EQ(totals.tally.entries, sample.entries - packets[4].count());
  EXPECT_EQ(TraceReader({"t"}).shortfalls().missed, 5);
  EXPECT_THAT(TraceReader({"t"}).shortfalls().full_maps, ElementsAre("counts"));
}

TEST_F(Trace, KeepsItsPrefixAfterAFailedWrite) {
  const Sample sample{.entries = 50000, .cpus = 1, .entries_per_round = 500};
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit small{300'000, usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  const testing::Matcher<std::function<void()>> fails = FailsWith("cannot write t/cpu0.packets");
  const bool failed = fails.Matches([&] { sample.write("t"); });
  setrlimit(RLIMIT_FSIZE, &usual);
  static_cast<void>(std::signal(SIGXFSZ, handler));
  ASSERT_TRUE(failed);

  const Read read = read_all({"t"});
  EXPECT_GT(read.numbers.size(), 9000);
  EXPECT_EQ(read.numbers, from_to(1, read.numbers.size()));
  EXPECT_THAT(read.problems, mentions("unfinished"));
}

TEST_F(Trace, SeveralMergeByTimeOfDay) {
  const Sample sample{.entries = 700};
  Metadata later = sample.metadata();
  later.start.wall_ns += 100'500;
  sample.write("a");
  write_trace("b", later, sample.packets());
  Numbers expected = from_to(1, 100);
  for (uint64_t number = 101; number <= 800; ++number) {
    if (number <= 700) {
      expected.push_back(number);
    }
    expected.push_back(number - 100);
  }
  expect_whole(read_all({"b", "a"}), expected);
}

TEST_F(Trace, WithoutTimesCannotBeMergedOrFilteredByTime) {
  Metadata untimed = Sample().metadata();
  untimed.timed = false;
  write_trace("a", untimed, Sample().packets());
  Sample().write("b");
  EXPECT_THAT([] { read_all({"a", "b"}); }, Advises(Advice::record_with_times));
  EXPECT_THAT([] { read_all({"a"}, {.since = 0}); }, Advises(Advice::record_with_times));
}

using Filters = InScratch;

TEST_F(Filters, KeepExactlyWhatTheyNameAndInventNoLoss) {
  const Sample sample;
  sample.write("t");
  const auto at = [](int64_t number) { return Sample::kWallStart + number * 1000; };
  expect_whole(read_all({"t"}, {.since = at(250), .until = at(601)}), from_to(250, 601));
  expect_whole(read_all({"t"}, {.since = 0}), from_to(1, 1000));
  expect_whole(read_all({"t"}, {.until = 0}), {});
  expect_whole(read_all({"t"}, {.cpus = {2, 0}}),
               those_of(sample, [&](uint64_t number) { return sample.cpu_of(number) != 1; }));
  expect_whole(read_all({"t"}, {.pids = {101}}),
               those_of(sample, [](uint64_t number) { return number / 7 % 3 == 1; }));
  expect_whole(read_all({"t"}, {.probes = {"odd"}}),
               those_of(sample, [](uint64_t number) { return number % 2 == 1; }));
  expect_whole(read_all({"t"}, {.probes = {"sample"}}), from_to(1, 1000));
  EXPECT_THAT([] { read_all({"t"}, {.probes = {"od"}}); }, FailsWith("even, odd"));
}

TEST_F(Filters, DoNotReadThePacketsThatTheyPassOver) {
  Sample{.cpus = 1}.write("t");
  std::string bytes = contents("t/cpu0.packets");
  bytes[sizeof(PacketHeader) + 5] ^= 1;
  bytes.back() ^= 1;
  write_file("t/cpu0.packets", bytes);
  expect_whole(read_all({"t"}, {.since = Sample::kWallStart + 300'000,
                                .until = Sample::kWallStart + 400'000}),
               from_to(300, 400));
}

TEST_F(Filters, KeepTheLossesWithinTheirRange) {
  const Sample sample{.cpus = 1};
  std::vector<Packet> packets = sample.packets();
  make_loss(packets[1]);
  make_loss(packets[6]);
  write_trace("t", sample.metadata(), packets);
  EXPECT_EQ(read_all({"t"}, {.since = Sample::kWallStart + 650'000}).lost, 100);
  EXPECT_EQ(read_all({"t"}, {.pids = {100}}).lost, 200);

  PacketHeader no_lane = new_packet_header(STBPF_ORDER_SEQUENCE, 0, STBPF_NO_LANE);
  no_lane.loss_cause = STBPF_LOSS_NO_LANE;
  no_lane.end = {3, UINT64_MAX, 0};
  packets.push_back({no_lane, nullptr, nullptr});
  write_trace("t", sample.metadata(), packets);
  EXPECT_EQ(read_all({"t"}, {.since = Sample::kWallStart + 650'000}).lost, 103);
}

TEST(Moments, AreDurationsFromTheStartOrTimesOfDay) {
  constexpr int64_t kMoment = 1'700'000'000'250'000'000;  // date -u -d @1700000000
  EXPECT_EQ(parse_moment("1.5s", 10), 1'500'000'010);
  EXPECT_EQ(parse_moment("2023-11-14T22:13:20.25Z", 0), kMoment);
  EXPECT_EQ(parse_moment("2023-11-14 23:13:20.250000000+01:00", 0), kMoment);
  EXPECT_EQ(parse_moment(" 2023-11-14t17:13:20,25 -0500 ", 0), kMoment);
  EXPECT_THAT([] { parse_moment("2023-11-14T22:13:20", 0); }, FailsWith("time zone"));
  EXPECT_THAT([] { parse_moment("22:13:20", 0); }, FailsWith("not a date"));
}

class Rotation : public InScratch {
 protected:
  void SetUp() override {
    InScratch::SetUp();
    sample_.write("t", {.rotate_size = kLeastPieceSize, .rotate_keep = 4});
    pieces_ = numbered_traces("t");
  }

  Sample sample_{.entries = 30000, .entries_per_round = 900};
  std::vector<Path> pieces_;
};

TEST_F(Rotation, BoundsTheDiskThatIsUsed) {
  ASSERT_EQ(names_in("t").size(), 4);
  EXPECT_NE(pieces_.front(), "t/1");
  for (const Path& piece : pieces_) {
    uint64_t size = 0;
    std::ranges::for_each(packet_files(piece), [&](const Path& file) { size += file_size(file); });
    EXPECT_LE(size, kLeastPieceSize);
  }
}

TEST_F(Rotation, PiecesReadAloneAndAsOneWithNoFalseLoss) {
  Numbers all;
  for (const Path& piece : pieces_) {
    const Read read = read_all({piece});
    EXPECT_EQ(read.numbers.size(), load_metadata(piece).totals->tally.entries);
    expect_whole(read, read.numbers);
    all.insert(all.end(), read.numbers.begin(), read.numbers.end());
  }
  std::ranges::sort(all);
  EXPECT_EQ(all.back(), sample_.entries);
  expect_whole(read_all({"t"}), all);
  expect_whole(read_all({pieces_.rbegin(), pieces_.rend()}), all);
}

TEST_F(Rotation, SaysFromWhenTheFirstPieceReadHasEveryEntry) {
  Sample{.entries = 30000, .cpus = 5, .entries_per_round = 1100}.write(
      "u", {.rotate_size = kLeastPieceSize});
  const std::vector<Path> pieces = numbered_traces("u");
  size_t uneven = 0;
  for (auto first = pieces.begin(); first != pieces.end(); ++first) {
    const std::vector<Path> rest(first, pieces.end());
    const Numbers numbers = read_all(rest).numbers;
    const auto hole = std::adjacent_find(numbers.rbegin(), numbers.rend(),
                                         [](uint64_t later, uint64_t n) { return later != n + 1; });
    TraceReader reader(rest);
    while (!reader.next().empty()) {
    }
    const std::vector<Notice> notices = reader.shortfalls().notices;
    ASSERT_EQ(notices.size(), hole != numbers.rend() ? 1 : 0) << *first;
    if (!notices.empty()) {
      ++uneven;
      EXPECT_THAT(notices[0].text, HasSubstr(fmt::format("before 0.{:06}001s,", *hole - 1)));
    }
  }
  EXPECT_GT(uneven, 0);
}

TEST(PieceStarts, AChannelsPacketLeavesHolesAmongNumberedEntries) {
  const Sample numbered{.entries = 20, .cpus = 1, .entries_per_round = 10};
  const std::vector<Packet> kernel = numbered.packets();
  for (const uint64_t channel_until : {10, 15}) {
    const Sample channel{.entries = channel_until, .cpus = 1, .order = STBPF_ORDER_CLOCK};
    PieceStart start;
    start.add(kernel.at(0));
    start.add(channel.packets().at(0));
    start.begin_piece();
    start.add(kernel.at(1));
    EXPECT_EQ(start.notice(numbered.metadata()).has_value(), channel_until > 10);
  }
}

TEST_F(Rotation, AMissingPieceInTheMiddleIsALoss) {
  const uint64_t entries = load_metadata(pieces_[1]).totals->tally.entries;
  remove_all(pieces_[1]);
  const Read read = read_all({"t"});
  EXPECT_EQ(read.lost, entries);
  EXPECT_THAT(read.problems, mentions("packets before " + pieces_[2].string()));
}

TEST_F(Rotation, KeepsAFiniteNumberByDefault) {
  Sample{.entries = 50000, .entries_per_round = 900}.write("t", {.rotate_size = kLeastPieceSize});
  EXPECT_EQ(names_in("t").size(), kDefaultPiecesKept);
  EXPECT_THAT([] { check_trace_options({.rotate_size = 100}); }, Advises(Advice::larger_pieces));
}

using Progress = InScratch;

TEST_F(Progress, RisesTowardsTheSizeOfTheTrace) {
  Sample{.entries = 100'000}.write("t");
  uint64_t size = 0;
  std::ranges::for_each(packet_files("t"), [&](const Path& file) { size += file_size(file); });
  TraceReader reader({Path("t")});
  Numbers done;
  reader.on_progress([&](uint64_t bytes, uint64_t total) {
    done.push_back(bytes);
    EXPECT_EQ(total, size);
  });
  while (!reader.next().empty()) {
  }
  ASSERT_GT(done.size(), 1);
  EXPECT_TRUE(std::ranges::is_sorted(done));
  EXPECT_THAT(done.back(), testing::AllOf(testing::Gt(size / 2), testing::Le(size)));
}

using Snapshots = InScratch;

TEST_F(Snapshots, ReadAsOneWithNoRepeatAndNoFalseLoss) {
  // The first snapshot ends within a packet that the second has whole.
  const std::vector<Packet> early = Sample{.entries = 350}.packets();
  const std::vector<Packet> all = Sample().packets();
  create_trace_directory("t", false);
  TraceWriter writer("t", Sample().metadata(), {.snapshots = true});
  EXPECT_THAT(names_in("t"), IsEmpty());
  for (const std::span<const Packet> history :
       {std::span(early).subspan(3), std::span(all).subspan(6, 9), std::span(all).subspan(24)}) {
    write_snapshot(writer, {history.begin(), history.end()}, 3);
  }
  writer.finish();

  expect_whole(read_all({"t/2"}), from_to(201, 500));
  Numbers expected = from_to(101, 500);
  std::ranges::copy(from_to(801, 1000), std::back_inserter(expected));
  expect_whole(read_all({"t"}), expected);
  EXPECT_EQ(read_all({"t/1", "t/3"}).lost, 0);
  EXPECT_THAT(read_all({"t/1", "t/3"}).problems, IsEmpty());
}

using Directory = InScratch;

TEST_F(Directory, IsPrivate) {
  const mode_t usual = umask(0);
  Sample().write("t");
  umask(usual);
  for (const char* path : {"t", "t/metadata.json", "t/cpu0.packets"}) {
    EXPECT_EQ(fs::status(path).permissions() & (fs::perms::group_all | fs::perms::others_all),
              fs::perms::none);
  }
}

TEST_F(Directory, IsReplacedOnlyByForceWhichSparesOtherFiles) {
  Sample{.entries = 9000}.write("t", {.rotate_size = kLeastPieceSize});
  fs::create_directory("t/77");
  for (const char* name : {"t/notes", "t/cpu0.packets.bak", "t/1/notes", "t/77/metadata.json"}) {
    write_file(name, "{}");
  }
  EXPECT_THAT([] { create_trace_directory("t", false); }, Advises(Advice::replace_existing));
  check_trace_directory("t", true);
  expect_whole(read_all({"t"}), from_to(1, 9000));

  create_trace_directory("t", true);
  EXPECT_THAT(names_in("t"), ElementsAre("1", "77", "cpu0.packets.bak", "notes"));
  EXPECT_THAT(names_in("t/1"), ElementsAre("notes"));
  EXPECT_THAT(names_in("t/77"), ElementsAre("metadata.json"));
}

TEST_F(Directory, KeepsASeparateTraceThatHasANumberForAName) {
  fs::create_directory("runs");
  Sample().write("runs/1");
  EXPECT_THAT([] { Sample().write("runs", {.snapshots = true}); }, FailsWith("separate traces"));
  Sample{.entries = 5}.write("runs");
  expect_whole(read_all({"runs/1"}), from_to(1, 1000));
}

TEST_F(Directory, IsRefusedIfAnotherToolsFileIsInTheWay) {
  for (const char* name : {"metadata.json", "symbols"}) {
    fs::create_directory("d");
    write_file(Path("d") / name, "{\"name\": \"stbpf\"}");
    EXPECT_THAT([] { create_trace_directory("d", true); }, FailsWith("did not write"));
    EXPECT_THAT(names_in("d"), ElementsAre(name));
    fs::remove_all("d");
  }
  write_file("file", "");
  EXPECT_THAT([] { check_trace_directory("file/", true); }, FailsWith("not a directory"));
  EXPECT_THAT([] { check_trace_directory("no/such", true); }, FailsWith("No such file"));
}

using Dump = InScratch;

TEST_F(Dump, HasMetadataBeforeItsBytesAndListsItsLosses) {
  const Sample sample{.entries = 300, .cpus = 1, .order = STBPF_ORDER_PER_CPU};
  std::vector<Packet> packets = sample.packets();
  make_loss(packets[1]);
  write_trace("t", sample.metadata(), packets);

  TraceReader reader({"t"});
  create_trace_directory("d", false);
  DumpWriter dump("d", reader.captures().front().metadata);
  EXPECT_THAT(names_in("d"), ElementsAre("metadata.json"));
  for (auto entries = reader.next(); !entries.empty(); entries = reader.next()) {
    dump.write(entries);
  }
  dump.finish();

  const size_t offset = contents("d/cpu0.raw").find("201\n");
  EXPECT_TRUE(contents("d/cpu0.raw").substr(0, offset).ends_with("\n100\n"));
  std::string metadata = contents("d/metadata.json");
  std::erase_if(metadata, [](char letter) { return letter == ' ' || letter == '\n'; });
  EXPECT_THAT(metadata, HasSubstr(R"("losses":[{"count":100,"file":"cpu0.raw","offset":)" +
                                  std::to_string(offset) + "}]"));
  EXPECT_THAT([] { read_all({"d"}); }, FailsWith("raw dump"));
}

}  // namespace
}  // namespace stbpf::test
