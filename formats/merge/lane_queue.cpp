#include "formats/merge/lane_queue.h"

#include <algorithm>
#include <utility>

namespace stbpf {

LaneQueue::LaneQueue(bool by_clock, uint16_t source) : by_clock_(by_clock) {
  pattern_.source = source;
}

void LaneQueue::push(Packet packet) {
  packets_.push_back(owned(std::move(packet)));
  if (std::exchange(empty_, false)) {
    open_front();
  }
}

void LaneQueue::open_front() {
  const Packet& packet = packets_.front();
  pattern_.cpu = packet.header.cpu;
  pattern_.lane = packet.header.lane;
  pattern_.packet_flags = packet.header.flags;
  pattern_.pointer_size = packet.header.pointer_size;
  pattern_.long_size = packet.header.long_size;
  pattern_.swapped = packet.swapped();
  task_ = packet.header.task;
  last_in_packet_ = packet.header.end.entries;
  cursor_ = EntryCursor(packet);
  malformed_ = !cursor_.advance();
}

void LaneQueue::leave_front(PacketOwners& owners) {
  owners.push_back(std::move(packets_.front().owner));
  packets_.pop_front();
  empty_ = packets_.empty();
  if (!empty_) {
    open_front();
  }
}

void LaneQueue::take_malformed(EntryBatch& batch) {
  Entry& entry = batch.entries[batch.size++] = pattern_;
  entry.time = time();
  entry.task = batch.keep(Task{});
  entry.lost = last_in_packet_ - cursor_.position().entries;
  entry.loss_cause = STBPF_LOSS_DAMAGED;
  leave_front(batch.owners);
}

uint64_t LaneQueue::take_run(EntryBatch& batch, const Limits& limits) {
  uint64_t last_key = key();
  if (malformed_) [[unlikely]] {
    take_malformed(batch);
    return last_key;
  }
  const Task* task = cursor_.has_new_task() ? nullptr : batch.keep(task_);

  // Copies, so that the compiler can keep them in registers across the stores to the batch.
  EntryCursor cursor = cursor_;
  const uint64_t last_in_packet = last_in_packet_;
  Entry* out = batch.entries.data() + batch.size;
  const Entry* const out_end = batch.entries.data() + batch.entries.size();
  bool more = false;
  for (;;) {
    if (cursor.has_new_task()) [[unlikely]] {
      task_ = cursor.new_task();
      task = batch.keep(task_);
    }
    put(*out++, cursor, task);
    last_key = key_of(cursor.position());
    more = cursor.position().entries != last_in_packet;
    if (!more || !cursor.advance()) {
      malformed_ = more;
      break;
    }
    const uint64_t next_key = key_of(cursor.position());
    if (out == out_end || next_key > limits.key || cursor.position().time > limits.time ||
        (limits.dense && next_key != last_key + 1)) {
      break;
    }
  }
  batch.size = out - batch.entries.data();
  cursor_ = cursor;
  if (!more) {
    leave_front(batch.owners);
  }
  return last_key;
}

void LaneQueue::scatter(Places& places) {
  while (!empty_ && !malformed_ && scatter_front(places)) {
    leave_front(*places.owners);
  }
}

// Returns whether it came to the end of the packet.
bool LaneQueue::scatter_front(Places& places) {
  // Copies, so that the compiler can keep them in registers across the stores.
  const Places to = places;
  EntryCursor cursor = cursor_;
  const uint64_t last_in_packet = last_in_packet_;
  const Task* task = nullptr;
  size_t count = 0;
  uint64_t latest_time = to.latest_time;
  bool ended = false;
  for (;;) {
    const uint64_t place = cursor.position().sequence - to.first;
    if (place >= to.width || to.filled[place] != 0) {
      break;
    }
    if (cursor.has_new_task() || task == nullptr) [[unlikely]] {
      task_ = cursor.has_new_task() ? cursor.new_task() : task_;
      task = &(*places.next_task++ = task_);
    }
    to.filled[place] = 1;
    put(to.entries[place], cursor, task);
    ++count;
    latest_time = std::max<uint64_t>(latest_time, cursor.position().time);
    ended = cursor.position().entries == last_in_packet;
    if (ended || !cursor.advance()) [[unlikely]] {
      malformed_ = !ended;
      break;
    }
  }
  cursor_ = cursor;
  places.count += count;
  places.latest_time = latest_time;
  return ended;
}

LaneQueue::Share LaneQueue::find_share(const Limits& limits, size_t most) {
  if (empty_ || malformed_) {
    return {.first_left = empty_ ? std::nullopt : std::optional(cursor_.position())};
  }
  drop_entries_before(packets_.front(), cursor_.position().entries - 1);
  const auto allows = [&](const Position& position) {
    return key_of(position) <= limits.key && position.time <= limits.time;
  };
  Share share;
  for (; share.packets < packets_.size() && share.size <= most; ++share.packets) {
    const Packet& packet = packets_[share.packets];
    if (!allows(packet.header.end)) {
      Position seen = packet.header.start;
      share.boundary = find_boundary(packet, [&](const Position& position) {
        seen = position;
        return allows(position) && position.entries < packet.header.end.entries;
      });
      share.first_left = seen;
      share.size += share.boundary.offset;
      share.last = share.boundary.offset != 0 ? share.boundary.position : share.last;
      break;
    }
    share.size += sizeof(PacketHeader) + packet.header.size;
    share.last = packet.header.end;
  }
  return share;
}

void LaneQueue::take_share(const Share& share, std::vector<Packet>& to) {
  for (size_t left = share.packets; left != 0; --left) {
    to.push_back(std::move(packets_.front()));
    packets_.pop_front();
  }
  if (share.boundary.offset != 0) {
    to.push_back(part_before(packets_.front(), share.boundary));
    drop_before(packets_.front(), share.boundary);
  }
  empty_ = packets_.empty();
  if (!empty_) {
    open_front();
  }
}

}  // namespace stbpf
