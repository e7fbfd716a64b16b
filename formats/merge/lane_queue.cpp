#include "formats/merge/lane_queue.h"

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

void LaneQueue::leave_front(EntryBatch& batch) {
  batch.owners.push_back(std::move(packets_.front().owner));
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
  leave_front(batch);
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
    leave_front(batch);
  }
  return last_key;
}

}  // namespace stbpf
