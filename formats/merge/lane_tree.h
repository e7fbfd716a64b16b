#pragma once

#include <algorithm>
#include <vector>

#include "formats/merge/lane_queue.h"

namespace stbpf {

// Finds the lane with the least key, by a tournament. Unlike a heap, it does so with no branch
// that depends on the keys, and those cannot be predicted when many CPUs are writing.
// Of two lanes with one key, the one that was added first wins.
class LaneTree {
 public:
  LaneTree();

  // Gives the lane a place, which it keeps whether or not it has entries.
  size_t add(LaneQueue& lane);

  // Call it whenever a lane's first entry has changed. Returns the place of the first lane.
  size_t update(size_t place) {
    const LaneQueue& lane = *lanes_[place];
    Node best{lane.empty() ? kEmpty : std::min(lane.key(), kEmpty - 1), place};
    size_t at = nodes_.size() / 2 + place;
    for (; at > 1; at /= 2) {
      nodes_[at] = best;
      const Node other = nodes_[at ^ 1];
      const size_t other_wins = other.key < best.key + at % 2 ? SIZE_MAX : 0;
      best.place ^= (best.place ^ other.place) & other_wins;
      best.key = std::min(best.key, other.key);
    }
    nodes_[1] = best;
    return best.place;
  }

  size_t size() const { return lanes_.size(); }
  bool has_lanes() const { return !lanes_.empty(); }
  // No lane has an entry waiting.
  bool empty() const { return nodes_[1].key == kEmpty; }
  size_t first() const { return nodes_[1].place; }
  LaneQueue& operator[](size_t place) const { return *lanes_[place]; }
  // The last key that the first lane may take without passing another.
  uint64_t lead_of_first() const;

 private:
  // It leaves room to add 1.
  static constexpr uint64_t kEmpty = UINT64_MAX - 1;

  struct Node {
    uint64_t key = kEmpty;
    size_t place = 0;
  };

  std::vector<LaneQueue*> lanes_;
  // The children of node N are 2N and 2N + 1, and the second half are the leaves.
  std::vector<Node> nodes_;
};

}  // namespace stbpf
