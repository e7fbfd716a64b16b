#include "formats/merge/sequence_window.h"

#include <algorithm>

namespace stbpf {
namespace {

// Leaving a lane costs a mispredicted branch, so each should have many entries in the window. But
// the window should stay in the cache: in the first level with few lanes, and else in the second.
constexpr size_t kEntriesPerLane = 32;
constexpr size_t kWidthMax = 8192;
// With fewer entries than one in this many places, the tournament is the quicker.
constexpr size_t kSparse = 4;

}  // namespace

size_t SequenceWindow::load(LaneTree& lanes, uint64_t floor) {
  const uint64_t first = lanes[lanes.first()].key();
  const size_t width = std::min<uint64_t>(
      floor - first, std::clamp(kEntriesPerLane * lanes.size(), EntryBatch::kCapacity, kWidthMax));
  if (entries_.size() < width) {
    entries_.resize(width);
    tasks_.resize(width);
  }
  filled_.assign(width, 0);
  owners_.clear();

  LaneQueue::Places places{first, width, entries_.data(), filled_.data(), tasks_.data(), &owners_};
  size_t busy_lanes = 0;
  for (size_t place = 0; place < lanes.size(); ++place) {
    if (LaneQueue& lane = lanes[place]; !lane.empty() && lane.key() - first < width) {
      lane.scatter(places);
      lanes.update(place);
      ++busy_lanes;
    }
  }
  next_ = 0;
  size_ = places.count;
  latest_time_ = places.latest_time;
  if (size_ != width) {
    close_gaps(width);
  }
  return size_ * kSparse < width ? 0 : busy_lanes;
}

void SequenceWindow::close_gaps(size_t width) {
  size_t to = 0;
  for (size_t from = 0; from < width; ++from) {
    entries_[to] = entries_[from];
    to += filled_[from];
  }
}

std::span<const Entry> SequenceWindow::take(uint64_t time_limit, size_t most) {
  std::span<const Entry> run = std::span(entries_).subspan(next_, std::min(size_ - next_, most));
  if (latest_time_ > time_limit) {
    run = {run.begin(),
           std::ranges::find_if(run, [&](const Entry& entry) { return entry.time > time_limit; })};
  }
  next_ += run.size();
  return run;
}

}  // namespace stbpf
