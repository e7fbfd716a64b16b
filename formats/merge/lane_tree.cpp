#include "formats/merge/lane_tree.h"

namespace stbpf {

LaneTree::LaneTree() : nodes_(2) {}

size_t LaneTree::add(LaneQueue& lane) {
  lanes_.push_back(&lane);
  if (lanes_.size() > nodes_.size() / 2) {
    nodes_.assign(2 * nodes_.size(), Node());
    for (size_t place = 0; place < lanes_.size(); ++place) {
      update(place);
    }
  }
  return lanes_.size() - 1;
}

uint64_t LaneTree::lead_of_first() const {
  uint64_t second = kEmpty;
  for (size_t at = nodes_.size() / 2 + first(); at > 1; at /= 2) {
    second = std::min(second, nodes_[at ^ 1].key);
  }
  return std::max<uint64_t>(second, 1) - 1;
}

}  // namespace stbpf
