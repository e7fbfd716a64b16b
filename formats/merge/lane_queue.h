#pragma once

#include <array>
#include <deque>
#include <vector>

#include "formats/wire/cursor.h"
#include "formats/wire/entry.h"

namespace stbpf {

// Entries on their way out of the merger, and everything that they point to.
struct EntryBatch {
  // Small enough to stay in the first-level cache while it is rendered.
  static constexpr size_t kCapacity = 256;

  std::array<Entry, kCapacity> entries;
  size_t size = 0;
  // An entry adds at most one task, and the task of its lane is copied here at most once for it.
  std::array<Task, kCapacity> tasks;
  size_t task_count = 0;
  std::vector<std::shared_ptr<const void>> owners;
  uint64_t number = 1;

  bool full() const { return size == kCapacity; }
  const Task* keep(const Task& task) { return &(tasks[task_count++] = task); }
  void clear() {
    size = 0;
    task_count = 0;
    owners.clear();
    ++number;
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

  LaneQueue(bool by_clock, uint64_t id, uint16_t source);

  void push(Packet packet);
  bool empty() const { return packets_.empty(); }

  // These describe the first waiting entry.
  uint64_t key() const { return key_of(cursor_.position()); }
  uint64_t time() const { return cursor_.position().time; }
  // Breaks ties between lanes, the same way in every run.
  uint64_t id() const { return id_; }

  // Moves the first entry to `batch`, which has room for it, and then more while `limits` allow.
  // Returns the key of the last one.
  uint64_t take_run(EntryBatch& batch, const Limits& limits);

 private:
  uint64_t key_of(const Position& position) const {
    return by_clock_ ? position.time : position.sequence;
  }
  void open_front();
  void leave_front(EntryBatch& batch);
  void take_malformed(EntryBatch& batch);

  std::deque<Packet> packets_;
  EntryCursor cursor_;
  bool malformed_ = false;  // the cursor stands where the rest of its packet does not decode
  Entry pattern_;           // what the entries of the first packet share
  Task task_{};
  uint64_t task_batch_ = 0;  // the batch that pattern_.task points into
  bool by_clock_;
  uint64_t id_;
};

}  // namespace stbpf
