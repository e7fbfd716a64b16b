#include "formats/merge/merger.h"

#include <algorithm>
#include <limits>

namespace stbpf {
namespace {

constexpr uint64_t kNoLimit = std::numeric_limits<uint64_t>::max();

bool before(const LaneQueue* one, const LaneQueue* other) {
  return one->key() != other->key() ? one->key() < other->key() : one->id() < other->id();
}

void sift_up(std::vector<LaneQueue*>& heap) {
  std::ranges::push_heap(heap, [](auto* one, auto* other) { return before(other, one); });
}

// Restores the heap after its first lane has moved on. The standard library has no such step.
void sift_down(std::vector<LaneQueue*>& heap) {
  if (heap.front()->empty()) {
    heap.front() = heap.back();
    heap.pop_back();
  }
  for (size_t at = 0, child = 1; child < heap.size(); at = child, child = 2 * at + 1) {
    if (child + 1 < heap.size() && before(heap[child + 1], heap[child])) {
      ++child;
    }
    if (!before(heap[child], heap[at])) {
      break;
    }
    std::swap(heap[at], heap[child]);
  }
}

// The last key that the first lane may take without passing another lane.
uint64_t lead_of_first(const std::vector<LaneQueue*>& heap) {
  uint64_t lead = kNoLimit;
  for (size_t child = 1; child <= 2 && child < heap.size(); ++child) {
    lead = std::min(lead, heap[child]->key() - (heap[child]->key() != 0 ? 1 : 0));
  }
  return lead;
}

uint64_t first_time(const std::vector<LaneQueue*>& heap) {
  return heap.empty() ? kNoLimit : heap.front()->time();
}

}  // namespace

Merger::Group& Merger::group_of(const PacketHeader& header) {
  if (header.order != STBPF_ORDER_PER_CPU) {
    return header.order == STBPF_ORDER_CLOCK ? clock_ : sequence_;
  }
  return cpus_[header.cpu];
}

Merger::Lane& Merger::lane_of(const PacketHeader& header, Group& group) {
  const uint64_t id = lane_id(header);
  auto found = lanes_.find(id);
  if (found == lanes_.end()) {
    found = lanes_.emplace(id, Lane{{group.by_clock, id, source_}, &group, header.start}).first;
  }
  return found->second;
}

void Merger::add_loss(Group& group, const PacketHeader& header, const Position& from,
                      const Position& to, LossCause cause) {
  group.losses.add({.count = to.entries - from.entries,
                    .after_key = group.by_clock ? from.time : from.sequence,
                    .last_key = group.by_clock ? to.time : to.sequence,
                    .cpu = header.cpu,
                    .lane = header.lane,
                    .packet_flags = header.flags,
                    .cause = cause});
}

void Merger::add(const Packet& packet) {
  const PacketHeader& header = packet.header;
  Group* group = &group_of(header);
  time_floor_ = std::max<uint64_t>(time_floor_, header.time_floor);
  group->floor = std::max<uint64_t>(group->floor, header.sequence_floor);
  if (!packet.is_mark()) {
    Lane& lane = lane_of(header, *group);
    group = lane.group;
    if (header.start.entries > lane.end.entries) {
      add_loss(*group, header, lane.end, header.start, STBPF_LOSS_DAMAGED);
    }
    lane.end = header.end;
    if (packet.is_loss()) {
      add_loss(*group, header, header.start, header.end, static_cast<LossCause>(header.loss_cause));
    } else if (lane.queue.empty()) {
      lane.queue.push(packet);
      group->heap.push_back(&lane.queue);
      sift_up(group->heap);
    } else {
      lane.queue.push(packet);
    }
  }
  if (group != &sequence_ && group != &clock_) {
    busy_cpus_.push_back(group);
  }
}

void Merger::close() {
  closed_ = true;
  for (auto& [cpu, group] : cpus_) {
    busy_cpus_.push_back(&group);
  }
}

std::span<const Entry> Merger::next() {
  batch_.clear();
  while (!busy_cpus_.empty() && !batch_.full()) {
    fill(*busy_cpus_.back(), kNoLimit);
    if (!batch_.full()) {
      busy_cpus_.pop_back();
    }
  }
  fill_interleaved();
  return {batch_.entries.data(), batch_.size};
}

void Merger::fill_interleaved() {
  if (!closed_ && time_floor_ == 0) {
    return;
  }
  const uint64_t settled = closed_ ? kNoLimit : time_floor_ - 1;
  for (size_t size_before = kNoLimit; batch_.size != size_before;) {
    size_before = batch_.size;
    fill(sequence_, std::min(settled, first_time(clock_.heap)));
    fill(clock_, std::min(settled, first_time(sequence_.heap)));
  }
}

// Moves entries to the batch while they are below the group's floor and at most `time_limit`.
void Merger::fill(Group& group, uint64_t time_limit) {
  const bool unbounded = closed_ || group.by_clock;
  while (!group.heap.empty() && !batch_.full()) {
    LaneQueue& lane = *group.heap.front();
    if (lane.time() > time_limit || (!unbounded && lane.key() >= group.floor)) {
      return;
    }
    LaneQueue::Limits limits{
        .key = std::min(lead_of_first(group.heap), unbounded ? kNoLimit : group.floor - 1),
        .time = time_limit,
        .dense = false};
    if (!group.losses.empty()) [[unlikely]] {
      place_losses(group, lane.key());
      if (batch_.full()) {
        return;
      }
      // A loss may be due before any entry in clock order, and at any gap otherwise.
      limits.key = group.by_clock ? lane.key() : limits.key;
      limits.dense = true;
    }
    group.last_key = lane.take_run(batch_, limits);
    group.last_time = batch_.entries[batch_.size - 1].time;
    sift_down(group.heap);
  }
  if (group.heap.empty() && !group.losses.empty()) [[unlikely]] {
    flush_losses(group);
  }
}

// Reports the losses that belong before the entry with `next_key`.
void Merger::place_losses(Group& group, uint64_t next_key) {
  while (!batch_.full()) {
    const uint64_t gap = next_key > group.last_key ? next_key - group.last_key - 1 : 0;
    const auto loss = group.by_clock ? group.losses.take_begun_before(next_key)
                                     : group.losses.take_for_gap(next_key, gap);
    if (!loss) {
      return;
    }
    group.last_key += group.by_clock ? 0 : std::min(gap, loss->count);
    put_loss(group, *loss);
  }
}

// With no entry waiting, the floor stands in for the next one.
void Merger::flush_losses(Group& group) {
  place_losses(group, closed_ ? kNoLimit : group.by_clock ? time_floor_ : group.floor);
}

void Merger::put_loss(const Group& group, const Loss& loss) {
  Entry& entry = batch_.entries[batch_.size++] = Entry{};
  entry.time = group.last_time;
  entry.task = batch_.keep(Task{});
  entry.lost = loss.count;
  entry.cpu = loss.cpu;
  entry.lane = loss.lane;
  entry.source = source_;
  entry.loss_cause = loss.cause;
  entry.packet_flags = loss.packet_flags & STBPF_PACKET_TIMED;
}

}  // namespace stbpf
