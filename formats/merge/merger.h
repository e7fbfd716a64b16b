#pragma once

#include <map>
#include <unordered_map>
#include <vector>

#include "formats/merge/lane_shares.h"
#include "formats/merge/pending_losses.h"
#include "formats/merge/sequence_window.h"
#include "formats/wire/entry.h"

namespace stbpf {

// Turns packets into entries in order, with each loss at its place.
//
// Add a packet, then call next() until it is empty. An entry comes out once the floors of the
// packets added so far have passed it, so the merger holds little more than a packet per lane.
//
// Lanes that share a counter are merged by it. Lanes in clock order are merged by time, among
// themselves and into the machine's sequence. Each CPU of a raw capture is merged alone.
// A lane's first packet may start anywhere; entries missing later count as lost to damage.
//
// In place of next(), take_stretch() cuts off the packets below the floors, for another merger.
class Merger final : public EntryStream {
 public:
  // Every entry gets `source`.
  explicit Merger(uint16_t source = 0) : source_(source) {}
  // Gives the entries of what take_stretch() gave. It is closed.
  Merger(uint16_t source, std::span<const Packet> stretch);

  // Packets with no owner are copied.
  void add(const Packet& packet);
  // No packet will follow: lets everything out.
  void close();

  std::span<const Entry> next() override;

  // With many lanes, one packet lets out only a few entries of each. It is then quicker to add
  // this many between calls of next(), if they are at hand.
  size_t packets_per_turn() const { return 1 + lanes_.size() / 8; }

  // If not, use next().
  bool can_cut() const { return !closed_ && window_.empty() && is_steady(); }
  // Whether adding this packet would end that. Call next() until it is empty before adding it, and
  // the entries are the same with cuts as without.
  bool would_stop_cuts(const PacketHeader& header) const;
  // How many bytes of packets are worth the visit to every lane that a cut takes.
  size_t stretch_size() const;
  // Packets with the entries that next() would give, or some first part of them, which may be none.
  // Nothing if they are too many to leave to one thread. It needs can_cut().
  std::optional<std::vector<Packet>> take_stretch();

 private:
  // The lanes that one key orders.
  struct Group {
    bool by_clock = false;
    LaneTree lanes{};
    PendingLosses losses{};
    uint64_t floor = 0;
    uint64_t last_key = 0;
    uint64_t last_time = 0;
    bool in_runs = true;  // of late, each lane has had many entries in a row
  };

  struct Lane {
    LaneQueue queue;
    Group* group;
    Position end;
    size_t place = 0;  // in the group's tree
  };

  Group& group_of(const PacketHeader& header);
  Lane& lane_of(const PacketHeader& header, Group& group);
  static void add_loss(Group& group, const PacketHeader& header, const Position& from,
                       const Position& to, LossCause cause);

  static void push(Lane& lane, const Packet& packet);
  static void take_shares(Group& group, LaneShares& shares, std::vector<Packet>& to);

  // Whether what comes out is the same however many packets are added first.
  bool is_steady() const;
  uint64_t settled_time() const;
  void load_window();
  std::span<const Entry> next_from_window();
  void fill_interleaved();
  void fill(Group& group, uint64_t time_limit);
  void take_singly(Group& group, const LaneQueue::Limits& limits);
  void take_run(Group& group, LaneQueue::Limits limits);
  void place_losses(Group& group, uint64_t next_key);
  void flush_losses(Group& group);
  void put_loss(const Group& group, const Loss& loss);

  uint16_t source_;
  bool closed_ = false;
  bool has_untimed_ = false;
  uint64_t time_floor_ = 0;
  Group sequence_;
  Group clock_{.by_clock = true};
  std::map<uint32_t, Group> cpus_;
  std::vector<Group*> busy_cpus_;
  std::unordered_map<uint64_t, Lane> lanes_;
  EntryBatch batch_;
  SequenceWindow window_;  // holds the first entries of sequence_, if it is not empty
  uint32_t turns_without_window_ = 0;
};

}  // namespace stbpf
