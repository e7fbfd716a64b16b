#include "formats/merge/lane_shares.h"

#include <algorithm>

namespace stbpf {

LaneShares::LaneShares(LaneTree& lanes, LaneQueue::Limits limits, size_t most) : lanes_(lanes) {
  uint64_t next_key = UINT64_MAX;
  shares_.reserve(lanes.size());
  for (size_t place = 0; place < lanes.size(); ++place) {
    const auto& share = shares_.emplace_back(lanes[place].find_share(limits, most - size_));
    if ((size_ += share.size) > most) {
      return;
    }
    if (const auto& left = share.first_left; left && lanes[place].key_of(*left) <= next_key) {
      next_key = lanes[place].key_of(*left);
      next_time_ = left->time;
    }
  }
  // Times are not quite in the order of keys, so the limit on time stops some lanes sooner.
  limits.key = std::min(limits.key, std::max<uint64_t>(next_key, 1) - 1);
  for (size_t place = 0; place < lanes.size(); ++place) {
    LaneQueue::Share& share = shares_[place];
    if (lanes[place].key_of(share.last) > limits.key) {
      size_ -= share.size;
      share = lanes[place].find_share(limits, most);
      size_ += share.size;
    }
    latest_time_ = std::max<uint64_t>(latest_time_, share.last.time);
    if (const uint64_t key = lanes[place].key_of(share.last); share.size != 0 && key >= last_key_) {
      last_key_ = key;
      last_time_ = share.last.time;
    }
  }
}

void LaneShares::take(std::vector<Packet>& to) {
  for (size_t place = 0; place < shares_.size(); ++place) {
    if (shares_[place].size != 0) {
      lanes_[place].take_share(shares_[place], to);
      lanes_.update(place);
    }
  }
}

}  // namespace stbpf
