#pragma once

#include <optional>
#include <vector>

#include "formats/merge/lane_tree.h"

namespace stbpf {

// Finds what each lane has of the first entries in the order of their keys, without merging them.
class LaneShares {
 public:
  // They end before the first entry that `limits` do not allow. If size() is over `most`, the
  // search gave up, and nothing else here holds.
  LaneShares(LaneTree& lanes, LaneQueue::Limits limits, size_t most);

  // In bytes.
  size_t size() const { return size_; }
  uint64_t latest_time() const { return latest_time_; }
  // Of the last of them, if size() is not 0.
  uint64_t last_key() const { return last_key_; }
  uint64_t last_time() const { return last_time_; }
  // Of the entry that follows them, if one is waiting.
  std::optional<uint64_t> next_time() const { return next_time_; }

  // Moves them out of the lanes, a lane at a time in the order that breaks ties.
  void take(std::vector<Packet>& to);

 private:
  LaneTree& lanes_;
  std::vector<LaneQueue::Share> shares_;
  size_t size_ = 0;
  uint64_t latest_time_ = 0;
  uint64_t last_key_ = 0;
  uint64_t last_time_ = 0;
  std::optional<uint64_t> next_time_;
};

}  // namespace stbpf
