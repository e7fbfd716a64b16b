// A trace that is cut into stretches gives what it gives when it is merged in one piece.

#include <random>

#include "formats/output/output_formats.h"
#include "formats/wire/packet_builder.h"
#include "loader/transport/horizon.h"
#include "tests/unit/traces/sample.h"

namespace stbpf::test {
namespace {

// What a capture is like. Each kind of trouble comes once in so many, or never for 0.
struct Shape {
  const char* name = "";
  stbpf_order order = STBPF_ORDER_SEQUENCE;
  uint32_t cpus = 3;
  uint32_t channels = 0;
  bool timed = true;
  uint32_t rounds_per_loss = 0;
  uint32_t packets_per_missing = 0;
  uint32_t entries_per_failure = 0;
  uint32_t rounds_per_stall = 0;
  bool compress = false;
  uint32_t least_percent_cut = 80;
};

std::ostream& operator<<(std::ostream& out, const Shape& shape) {
  return out << shape.name;
}

// Times are coarse, so that they tie, and not quite in the order of the sequence. The horizon lags,
// so that floors fall inside packets.
class RoughCapture {
 public:
  static constexpr uint64_t kEntries = 60'000;

  explicit RoughCapture(const Shape& shape) : shape_(shape), random_(shape.cpus + shape.channels) {
    for (uint32_t at = 0; at < shape.cpus + shape.channels; ++at) {
      PacketHeader header = at < shape.cpus
                                ? new_packet_header(shape.order, at, 0)
                                : new_packet_header(STBPF_ORDER_CLOCK, STBPF_NO_CPU, at);
      header.flags =
          STBPF_PACKET_TASKS | (shape.timed || at >= shape.cpus ? STBPF_PACKET_TIMED : 0);
      lanes_.emplace_back(header);
    }
    PacketOrder transport(new_packet_header(shape.order, 0, 0), shape.cpus);
    Horizon horizon{0, {1}};
    for (uint32_t stalled = 0; made_ < kEntries;) {
      add_entries(random_() % 1000);
      stalled = one_in(shape.rounds_per_stall) ? 20 : stalled - (stalled != 0 ? 1 : 0);
      horizon = stalled != 0 ? horizon : Horizon{now() - 3 * kTick, {numbered_ + 1}};
      add_entries(random_() % 100);
      const size_t loser = one_in(shape.rounds_per_loss) ? random_() % lanes_.size() : SIZE_MAX;
      for (size_t at = 0; at < lanes_.size(); ++at) {
        send(lanes_[at], at == loser);
      }
      transport.arrange(round_, horizon);
      std::ranges::copy_if(std::exchange(round_, {}), std::back_inserter(packets),
                           [&](const Packet&) { return !one_in(shape.packets_per_missing); });
    }
  }

  void write() const {
    Metadata metadata = Sample{.order = shape_.order}.metadata();
    metadata.timed = shape_.timed;
    write_trace("t", metadata, packets, {.compress = shape_.compress});
  }

  std::vector<Packet> packets;

 private:
  static constexpr uint64_t kTick = 1000;

  bool one_in(uint32_t odds) { return odds != 0 && random_() % odds == 0; }
  uint64_t now() const { return Sample::kStart + made_ / 4 * kTick; }

  void add_entries(size_t count) {
    while (count-- != 0) {
      const size_t at = random_() % lanes_.size();
      PacketBuilder& lane = lanes_[at];
      const bool is_numbered = at < shape_.cpus && shape_.order != STBPF_ORDER_CLOCK;
      const uint64_t time = std::max<uint64_t>(lane.position().time, now() - random_() % 4 * kTick);
      ++made_;
      if (!one_in(shape_.entries_per_failure)) {
        lane.add_record(STBPF_TAG_FIRST_EVENT, bytes_of(made_));
      }
      const auto pid = static_cast<uint32_t>(100 + made_ / 50 % 3);
      lane.end_entry(made_ % 2, is_numbered ? ++numbered_ : 0,
                     is_numbered && !shape_.timed ? 0 : time, {pid, pid, "rough"});
      if (one_in(200)) {
        send(lane, false);
      }
    }
  }

  void send(PacketBuilder& lane, bool is_lost) {
    if (!lane.empty()) {
      PacketHeader& header = round_.emplace_back(lane.take()).header;
      header.loss_cause = is_lost ? STBPF_LOSS_BUFFER_FULL : STBPF_LOSS_NONE;
      header.size = is_lost ? 0 : header.size;
    }
  }

  Shape shape_;
  std::mt19937 random_;
  std::vector<PacketBuilder> lanes_;
  std::vector<Packet> round_;
  uint64_t made_ = 0;
  uint64_t numbered_ = 0;
};

struct Listing {
  std::vector<std::array<uint64_t, 7>> entries;
  uint64_t accounted = 0;  // delivered or lost
  size_t in_stretches = 0;

  bool add(std::span<const Entry> batch) {
    for (const Entry& entry : batch) {
      const uint64_t number = entry.size == 12 ? load<uint64_t>(entry.data + 4) : 0;
      entries.push_back({number, entry.sequence, entry.time, entry.task->pid, entry.cpu, entry.lost,
                         entry.loss_cause});
      accounted += std::max<uint64_t>(entry.lost, 1);
    }
    return !batch.empty();
  }
};

Listing list(bool cuts, const Filter& filter = {}) {
  TraceReader reader({"t"});
  reader.set_filter(filter);
  Listing listing;
  for (bool more = true; more;) {
    const size_t before = listing.entries.size();
    if (const auto stretch = cuts ? reader.cut() : nullptr) {
      while (listing.add(stretch->next())) {
      }
      listing.in_stretches += listing.entries.size() - before;
    } else {
      more = listing.add(reader.next());
    }
  }
  EXPECT_EQ(reader.tally().entries + reader.tally().lost(), listing.accounted);
  return listing;
}

class Stretches : public InScratch, public testing::WithParamInterface<Shape> {};

TEST_P(Stretches, HoldTheEntriesOfOneMergeInItsOrder) {
  RoughCapture(GetParam()).write();
  const Listing whole = list(false);
  const Listing cut = list(true);
  EXPECT_TRUE(cut.entries == whole.entries);
  EXPECT_GT(whole.accounted, RoughCapture::kEntries * 99 / 100);
  EXPECT_GE(cut.in_stretches * 100 / cut.entries.size(), GetParam().least_percent_cut);

  Filter filter{.cpus = {0, 2, STBPF_NO_CPU}, .pids = {100, 101}};
  if (GetParam().timed) {
    filter.since = Sample::kWallStart + 1'000'000;
    filter.until = Sample::kWallStart + 14'000'000;
  }
  const Listing some = list(true, filter);
  EXPECT_TRUE(some.entries == list(false, filter).entries);
  EXPECT_THAT(some.entries.size(), testing::AllOf(testing::Gt(0), testing::Lt(cut.entries.size())));
}

const std::vector<Shape> kShapes{
    {.name = "OneCpu", .cpus = 1},
    {.name = "Compressed", .compress = true},
    {.name = "ManyCpus", .cpus = 100},
    {.name = "ClockOrder", .order = STBPF_ORDER_CLOCK, .cpus = 9},
    {.name = "Channels", .channels = 2},
    {.name = "MostlyChannels", .cpus = 1, .channels = 30},
    {.name = "Untimed", .timed = false},
    {.name = "UntimedAmongTimed",
     .cpus = 20,
     .channels = 1,
     .timed = false,
     .least_percent_cut = 0},
    {.name = "Losses", .cpus = 20, .channels = 2, .rounds_per_loss = 9, .least_percent_cut = 30},
    {.name = "ClockLosses",
     .order = STBPF_ORDER_CLOCK,
     .rounds_per_loss = 9,
     .least_percent_cut = 30},
    {.name = "MissingPackets",
     .cpus = 20,
     .channels = 1,
     .packets_per_missing = 200,
     .least_percent_cut = 30},
    {.name = "FailedEntries", .entries_per_failure = 5000},
    {.name = "Stalls", .channels = 1, .rounds_per_stall = 40, .least_percent_cut = 30}};

INSTANTIATE_TEST_SUITE_P(Seeded, Stretches, testing::ValuesIn(kShapes),
                         testing::PrintToStringParamName());

using Cutting = InScratch;

TEST_F(Cutting, LeavesARawTraceAlone) {
  Sample{.entries = 20'000, .order = STBPF_ORDER_PER_CPU}.write("t");
  const Listing cut = list(true);
  EXPECT_EQ(cut.in_stretches, 0);
  EXPECT_TRUE(cut.entries == list(false).entries);
}

TEST_F(Cutting, PutsTheLossOfAFilesEndInTheSamePlace) {
  RoughCapture({.channels = 1}).write();
  for (const char* file : {"t/cpu0.packets", "t/cpu1.packets", "t/cpu2.packets"}) {
    std::filesystem::resize_file(file, std::filesystem::file_size(file) / 2);
  }
  const Listing cut = list(true);
  EXPECT_GE(cut.accounted, RoughCapture::kEntries);
  EXPECT_TRUE(cut.entries == list(false).entries);
}

TEST_F(Cutting, WaitsForFloorsThatRiseInLargeSteps) {
  Sample sample{.entries = 100'000};
  std::vector<Packet> packets = sample.packets();
  for (Packet& packet : packets) {
    packet.header.sequence_floor -= packet.header.sequence_floor % 20'000;
  }
  write_trace("t", sample.metadata(), packets);
  const Listing cut = list(true);
  EXPECT_GT(cut.in_stretches, 75'000);
  EXPECT_TRUE(cut.entries == list(false).entries);
}

TEST_F(Cutting, LeavesNoHugeStretchToOneThread) {
  Sample sample{.entries = 200'000};
  std::vector<Packet> packets = sample.packets();
  for (Packet& packet : std::span(packets).first(packets.size() * 3 / 4)) {
    packet.header.sequence_floor = 1;
  }
  write_trace("t", sample.metadata(), packets);
  const Listing cut = list(true);
  EXPECT_THAT(cut.in_stretches, testing::AllOf(testing::Gt(30'000), testing::Le(50'000)));
  EXPECT_TRUE(cut.entries == list(false).entries);
}

TEST_F(Cutting, AccountsForEveryEntryWhenHeadersLie) {
  RoughCapture capture({.channels = 2});
  const size_t count = capture.packets.size();
  for (size_t at = 0; at < count; at += 7) {
    PacketHeader& header = capture.packets[at].header;
    switch (at % 5) {
      case 0: header.end.sequence = header.start.sequence; break;
      case 1: header.end.time = header.start.time; break;
      case 2: header.end.time += 2'000'000; break;
      case 3: header.size -= std::min<uint32_t>(header.size, 9); break;
      default: header.sequence_floor += 3000;
    }
  }
  capture.write();
  Listing whole = list(false);
  Listing cut = list(true);
  EXPECT_GT(cut.in_stretches, 10'000);
  std::ranges::sort(whole.entries);
  std::ranges::sort(cut.entries);
  EXPECT_TRUE(cut.entries == whole.entries);
}

TEST_F(Cutting, GivesTheSameBytesAndCountsOnAnyNumberOfThreads) {
  RoughCapture({.channels = 1, .rounds_per_loss = 30, .entries_per_failure = 9000}).write();
  const auto report = [](RenderOptions options, size_t threads) {
    options.threads = threads;
    TraceReader reader({"t"});
    const auto output = make_output(options, reader.sources(), "rendered");
    while (output->write_from(reader)) {
    }
    Numbers counts;
    for (const LossOffset& loss : output->finish().loss_offsets) {
      counts.insert(counts.end(), {loss.offset, loss.count});
    }
    counts.insert(counts.end(), {reader.tally().entries, reader.tally().lost()});
    return std::pair(contents("rendered"), counts);
  };
  for (const RenderOptions& options : {RenderOptions{}, {.format = Format::json}}) {
    const auto alone = report(options, 1);
    EXPECT_GT(alone.second.back(), 0);
    EXPECT_TRUE(report(options, 5) == alone) << format_name(options.format);
  }
}

}  // namespace
}  // namespace stbpf::test
