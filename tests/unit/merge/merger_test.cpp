#include "formats/merge/merger.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <numeric>
#include <random>
#include <tuple>

#include "formats/merge/tally.h"
#include "formats/wire/packet_builder.h"

namespace stbpf {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

// An entry's payload, or for a loss, minus its count.
using Shown = std::vector<int64_t>;

void drain(Merger& merger, Shown& shown) {
  for (auto entries = merger.next(); !entries.empty(); entries = merger.next()) {
    for (const Entry& entry : entries) {
      if (entry.is_loss()) {
        shown.push_back(-static_cast<int64_t>(entry.lost));
      }
      for_each_record(entry, [&](const Record& record) {
        shown.push_back(load<int64_t>(record.data.data()));
        EXPECT_EQ(entry.task->pid, shown.back() / 5);
      });
    }
  }
}

Shown drain(Merger& merger) {
  Shown shown;
  drain(merger, shown);
  return shown;
}

Shown merged(const std::vector<Packet>& packets) {
  Merger merger;
  std::ranges::for_each(packets, [&](const Packet& packet) { merger.add(packet); });
  merger.close();
  return drain(merger);
}

// Entry N has the sequence number N, the time 10 N and the pid N / 5.
class Lane {
 public:
  explicit Lane(uint32_t cpu, stbpf_order order = STBPF_ORDER_SEQUENCE, uint32_t lane = 0)
      : builder_(new_packet_header(order, cpu, lane)), order_(order) {}

  void add(int64_t number) {
    builder_.add_record(STBPF_TAG_BYTES, bytes_of(number));
    builder_.end_entry(0, order_ == STBPF_ORDER_CLOCK ? 0 : number, 10 * number,
                       {static_cast<uint32_t>(number / 5), 1, "task"});
  }

  // The floors say that no later packet holds an entry below `floor`.
  Packet send(const Shown& numbers, uint64_t floor = 0) {
    std::ranges::for_each(numbers, [&](int64_t number) { add(number); });
    Packet packet = builder_.take();
    packet.header.sequence_floor = floor;
    packet.header.time_floor = 10 * floor;
    return packet;
  }

  Packet lose(const Shown& numbers) {
    Packet packet = send(numbers);
    packet.header.loss_cause = STBPF_LOSS_BUFFER_FULL;
    packet.header.size = 0;
    return packet;
  }

 private:
  PacketBuilder builder_;
  stbpf_order order_;
};

// The order, the number of lanes, and how many entries a lane has in a row on average.
class Interleaving : public testing::TestWithParam<std::tuple<stbpf_order, size_t, size_t>> {};

TEST_P(Interleaving, ComesOutInOrderAsSoonAsTheFloorsAllow) {
  const auto [order, lane_count, run] = GetParam();
  std::mt19937 random(lane_count + run);
  std::vector<Lane> lanes;
  lanes.reserve(lane_count);
  for (size_t cpu = 0; cpu < lane_count; ++cpu) {
    lanes.emplace_back(cpu, order);
  }
  Merger merger;
  Shown shown;
  Shown made;
  size_t busy = 0;
  for (int round = 0; round < 12; ++round) {
    const uint64_t floor = made.size() + 1;
    for (size_t left = random() % 900; left > 0; --left) {
      busy = random() % run == 0 ? random() % lane_count : busy;
      lanes[busy].add(made.emplace_back(made.size() + 1));
    }
    std::ranges::shuffle(lanes, random);
    for (Lane& lane : lanes) {
      merger.add(lane.send({}, &lane == &lanes.back() ? made.size() + 1 : floor));
      drain(merger, shown);
    }
    ASSERT_EQ(shown, made);
  }
}

INSTANTIATE_TEST_SUITE_P(Seeded, Interleaving,
                         testing::Combine(testing::Values(STBPF_ORDER_SEQUENCE, STBPF_ORDER_CLOCK),
                                          testing::Values(1, 2, 5, 256),
                                          testing::Values(1, 8, 300)));

TEST(Merger, HoldsEntriesUntilTheFloorPassesThem) {
  Lane first(0);
  Lane second(1);
  Merger merger;
  merger.add(first.send({1, 3, 4}, 2));
  EXPECT_THAT(drain(merger), ElementsAre(1));
  merger.add(second.send({2}, 4));
  EXPECT_THAT(drain(merger), ElementsAre(2, 3));
  merger.close();
  EXPECT_THAT(drain(merger), ElementsAre(4));
}

TEST(Merger, PutsEachLossInItsGap) {
  Lane first(0);
  Lane second(1);
  EXPECT_THAT(merged({first.send({1, 4, 6}), second.lose({2, 3, 5}), second.send({7})}),
              ElementsAre(1, -2, 4, -1, 6, 7));
}

TEST(Merger, ReportsALossAtTheVeryEnd) {
  for (const stbpf_order order : {STBPF_ORDER_SEQUENCE, STBPF_ORDER_CLOCK}) {
    Lane lane(0, order);
    EXPECT_THAT(merged({lane.send({1}), lane.lose({2, 3})}), ElementsAre(1, -2));
  }
}

TEST(Merger, CountsAMissingPacketButNotMissingHistory) {
  Lane lane(0);
  lane.send({1, 2});
  const Packet kept = lane.send({3});
  lane.send({4, 5});
  EXPECT_THAT(merged({kept, lane.send({6})}), ElementsAre(3, -2, 6));
}

// Looking through the losses for each entry would take an hour.
TEST(Merger, KeepsPaceWhileVeryManyLossesWait) {
  constexpr int64_t kMany = 300'000;
  Lane early(0, STBPF_ORDER_CLOCK);
  Lane late(1, STBPF_ORDER_CLOCK);
  Shown made(kMany);
  std::iota(made.begin(), made.end(), 1);
  std::vector<Packet> packets;
  for (const int64_t number : made) {
    packets.push_back(early.send({number}));
  }
  made.push_back(kMany + 1);
  packets.push_back(late.send({kMany + 1}));
  for (int64_t number = kMany + 2; number <= 2 * kMany; ++number) {
    packets.push_back(late.lose({number}));
    made.push_back(-1);
  }
  EXPECT_TRUE(merged(packets) == made);
}

TEST(Merger, JoinsLanesInClockOrderToTheSequenceByTime) {
  Lane kernel(0);
  Lane channel(STBPF_NO_CPU, STBPF_ORDER_CLOCK);
  EXPECT_THAT(merged({kernel.send({1, 2, 5}), channel.send({3, 4, 6})}),
              ElementsAre(1, 2, 3, 4, 5, 6));
}

TEST(Merger, PutsANumberedEntryBeforeOneInClockOrderWithItsTime) {
  Merger merger;
  merger.add(Lane(0).send({2}));
  merger.add(Lane(STBPF_NO_CPU, STBPF_ORDER_CLOCK).send({1, 2}));
  merger.close();
  std::vector<uint32_t> cpus;
  std::ranges::transform(merger.next(), std::back_inserter(cpus), &Entry::cpu);
  EXPECT_THAT(cpus, ElementsAre(STBPF_NO_CPU, 0, STBPF_NO_CPU));
}

// Lanes that alternate are merged a window of numbers at a time. Each seed mixes in another share
// of what interrupts that: entries in clock order, numbers that no lane has, and losses.
TEST(Merger, MergesAlternatingLanesAroundGapsLossesAndClockEntries) {
  for (uint32_t seed = 0; seed < 30; ++seed) {
    std::mt19937 random(seed);
    const auto one_in = [&](uint32_t odds) { return random() % odds == 0; };
    const uint32_t gap_odds = std::array{1'000'000, 300, 2}[seed % 3];
    std::vector<Lane> lanes{Lane(0), Lane(1), Lane(2), Lane(STBPF_NO_CPU, STBPF_ORDER_CLOCK)};
    Merger merger;
    Shown shown;
    Shown expected;
    int64_t number = 1;
    for (int round = 0; round < 8; ++round) {
      const int64_t floor = number;
      if (seed % 3 == 0 && seed % 2 == 0 && one_in(3)) {
        merger.add(lanes[0].lose({number++}));
        expected.push_back(-1);
      }
      for (int left = 700; left > 0; --left) {
        lanes[left != 700 && one_in(2 + seed * 20) ? 3 : random() % 3].add(
            expected.emplace_back(number));
        number += one_in(gap_odds) ? 2 + static_cast<int64_t>(random() % 20) : 1;
      }
      for (Lane& lane : lanes) {
        Packet packet = lane.send({}, &lane == &lanes[2] ? number : floor);
        // The time floor lags, so that it stops the window in its middle.
        packet.header.time_floor = 10 * (&lane == &lanes[3] ? number - 100 : floor);
        merger.add(packet);
        drain(merger, shown);
      }
      ASSERT_LT(shown.back(), number - 100);
    }
    merger.close();
    drain(merger, shown);
    ASSERT_EQ(shown, expected) << "seed " << seed;
  }
}

TEST(Merger, DropsNoEntryWhenAlternatingLanesRepeatNumbers) {
  std::vector<Lane> lanes{Lane(0), Lane(1), Lane(2)};
  Shown made;
  for (int64_t number = 1; number <= 3000; ++number) {
    lanes[number % 2].add(made.emplace_back(number));
    if (number % 100 == 0) {
      lanes[2].add(made.emplace_back(number));
    }
  }
  Shown shown = merged({lanes[0].send({}), lanes[1].send({}), lanes[2].send({})});
  std::ranges::sort(shown);
  EXPECT_EQ(shown, made);
}

TEST(Merger, KeepsTheCpusOfARawCaptureApart) {
  Lane outer(0, STBPF_ORDER_PER_CPU, 0);
  Lane nested(0, STBPF_ORDER_PER_CPU, 1);
  Lane other(1, STBPF_ORDER_PER_CPU);
  Merger merger;
  merger.add(outer.send({1, 3}));
  merger.add(other.send({7, 8}, 9));
  EXPECT_THAT(drain(merger), ElementsAre(7, 8));
  merger.add(nested.send({2}, 4));
  EXPECT_THAT(drain(merger), ElementsAre(1, 2, 3));
}

TEST(Merger, BreaksTiesTheSameWayEachTime) {
  std::vector<Packet> packets;
  packets.reserve(5);
  for (uint32_t cpu = 0; cpu < 5; ++cpu) {
    packets.push_back(Lane(cpu, STBPF_ORDER_CLOCK).send({1, 2}));
  }
  Merger merger;
  std::ranges::for_each(packets, [&](const Packet& packet) { merger.add(packet); });
  merger.close();
  std::vector<uint32_t> cpus;
  std::ranges::transform(merger.next(), std::back_inserter(cpus), &Entry::cpu);
  EXPECT_THAT(cpus, ElementsAre(0, 1, 2, 3, 4, 0, 1, 2, 3, 4));
  EXPECT_THAT(merger.next(), IsEmpty());
}

TEST(Merger, CountsWhatAMalformedPacketFailsToHold) {
  Lane first(0);
  Lane second(1);
  Packet cut = first.send({1, 3, 5, 7});
  cut.header.size -= 60;
  EXPECT_THAT(merged({cut, second.send({2, 4, 6}), first.send({8})}),
              ElementsAre(1, 2, 3, -2, 4, 6, 8));
}

TEST(Tally, CountsPacketsAsItCountsTheirEntries) {
  PacketBuilder lane(new_packet_header(STBPF_ORDER_SEQUENCE, 0, 0));
  uint64_t number = 0;
  for (const uint16_t probe : {0, STBPF_PROBE_SUMMARY, int{STBPF_ENTRY_CUT}}) {
    lane.add_record(STBPF_TAG_BYTES, {});
    lane.end_entry(probe, ++number, 0);
  }
  lane.end_entry(STBPF_ENTRY_UNREADABLE, ++number, 0);
  const Packet packet = lane.take();
  Merger merger;
  merger.add(packet);
  merger.close();
  std::array<Tally, 2> tallies;
  tallies[0].add(packet);
  tallies[1].add(merger.next());
  for (const Tally& tally : tallies) {
    EXPECT_EQ(tally.entries, 2);
    EXPECT_EQ(tally.cut, 1);
    EXPECT_EQ(tally.lost(), 1);
    EXPECT_EQ(tally.lost_by_cause[STBPF_LOSS_UNREADABLE], 1);
  }
}

}  // namespace
}  // namespace stbpf
