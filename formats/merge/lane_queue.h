#pragma once

#include <array>
#include <deque>
#include <vector>

#include "formats/wire/entry.h"
#include "formats/wire/trim.h"

namespace stbpf {

// Keeps the bytes of packets alive.
using PacketOwners = std::vector<std::shared_ptr<const void>>;

// Entries on their way out of the merger, and everything that they point to.
struct EntryBatch {
  // Small enough to stay in the first-level cache while it is rendered.
  static constexpr size_t kCapacity = 256;

  std::array<Entry, kCapacity> entries;
  size_t size = 0;
  // An entry adds at most one.
  std::array<Task, kCapacity> tasks;
  size_t task_count = 0;
  PacketOwners owners;

  bool full() const { return size == kCapacity; }
  const Task* keep(const Task& task) { return &(tasks[task_count++] = task); }
  void clear() {
    size = 0;
    task_count = 0;
    owners.clear();
  }
};

// The packets of one lane that wait to be merged. Their entries are already in order.
class LaneQueue {
 public:
  // Bounds on a run of entries. All must hold.
  struct Limits {
    uint64_t key;   // the last that may be taken
    uint64_t time;  // likewise
    bool dense;     // stop before a gap in the keys
  };

  // A place for each of `width` sequence numbers from `first`.
  struct Places {
    uint64_t first;
    size_t width;
    Entry* entries;
    uint8_t* filled;
    Task* next_task;  // an entry takes at most one
    PacketOwners* owners;
    size_t count = 0;
    uint64_t latest_time = 0;
  };

  // The first of the waiting entries: whole packets, and then the front of another.
  struct Share {
    size_t packets = 0;
    Boundary boundary{};
    size_t size = 0;  // in bytes
    Position last{};  // if there are any
    std::optional<Position> first_left{};
  };

  LaneQueue(bool by_clock, uint16_t source);

  void push(Packet packet);
  bool empty() const { return empty_; }

  // These describe the first waiting entry.
  uint64_t key() const { return key_of(cursor_.position()); }
  uint64_t time() const { return cursor_.position().time; }

  // Moves the first entry to `batch`, which has room for it.
  void take_one(EntryBatch& batch) {
    if (malformed_) [[unlikely]] {
      take_malformed(batch);
      return;
    }
    if (cursor_.has_new_task()) [[unlikely]] {
      task_ = cursor_.new_task();
    }
    put(batch.entries[batch.size++], cursor_, batch.keep(task_));
    if (cursor_.position().entries == last_in_packet_) [[unlikely]] {
      leave_front(batch.owners);
      return;
    }
    // With many lanes, the hardware loses track of them.
    __builtin_prefetch(cursor_.records().data() + 192);
    malformed_ = !cursor_.advance();
  }

  // The same, and then more while `limits` allow. Returns the key of the last one.
  uint64_t take_run(EntryBatch& batch, const Limits& limits);

  // Moves entries to their places, up to one that has none, or whose place is taken.
  void scatter(Places& places);

  // The entries that `limits` allow. It steps through only the packet that they end in, and gives
  // up once their size is over `most`.
  Share find_share(const Limits& limits, size_t most);
  void take_share(const Share& share, std::vector<Packet>& to);

  uint64_t key_of(const Position& position) const {
    return by_clock_ ? position.time : position.sequence;
  }

 private:
  void put(Entry& entry, const EntryCursor& cursor, const Task* task) const {
    entry = pattern_;
    entry.sequence = cursor.position().sequence;
    entry.time = cursor.position().time;
    entry.data = cursor.records().data();
    entry.task = task;
    entry.size = cursor.records().size();
    entry.probe_and_flags = cursor.probe_and_flags();
    if (cursor.records().empty()) [[unlikely]] {
      entry.lost = 1;
      entry.loss_cause = cause_of_failure(cursor.probe_and_flags());
    }
  }
  void open_front();
  void leave_front(PacketOwners& owners);
  bool scatter_front(Places& places);
  void take_malformed(EntryBatch& batch);

  // What each entry touches comes first, in few cache lines.
  alignas(64) EntryCursor cursor_;
  uint64_t last_in_packet_ = 0;
  Entry pattern_;  // what the entries of the first packet share
  Task task_{};
  bool empty_ = true;
  bool malformed_ = false;  // the cursor stands where the rest of its packet does not decode
  bool by_clock_;
  std::deque<Packet> packets_;
};

}  // namespace stbpf
