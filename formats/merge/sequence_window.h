#pragma once

#include <span>
#include <vector>

#include "formats/merge/lane_tree.h"

namespace stbpf {

// Puts a range of sequence numbers in order without comparing them.
//
// The numbers have no gaps as a rule, so an entry's number says where it belongs. Each lane in
// turn writes its entries straight to their places. In a tournament, each entry has to wait for the
// one before it to be chosen, which takes several times as long when the lanes alternate.
class SequenceWindow {
 public:
  // Fewer numbers than this are not worth a visit to every lane.
  static size_t least_width(const LaneTree& lanes) { return 32 + 2 * lanes.size(); }

  // Takes the first entries of `lanes`, with numbers below `floor`. The window must be empty(),
  // and the entries that it gave before end their life. Returns how many lanes had some, or 0 if
  // the numbers were so sparse that it was slower than the tournament.
  size_t load(LaneTree& lanes, uint64_t floor);

  bool empty() const { return next_ == size_; }
  const Entry& first() const { return entries_[next_]; }
  // At most so many entries from the front, up to the first that is later than `time_limit`.
  std::span<const Entry> take(uint64_t time_limit, size_t most);

 private:
  void close_gaps(size_t width);

  std::vector<Entry> entries_;
  std::vector<uint8_t> filled_;
  std::vector<Task> tasks_;
  PacketOwners owners_;
  size_t size_ = 0;
  size_t next_ = 0;
  uint64_t latest_time_ = 0;
};

}  // namespace stbpf
