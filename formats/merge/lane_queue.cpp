#include "formats/merge/lane_queue.h"

namespace stbpf {

LaneQueue::LaneQueue(bool by_clock, uint64_t id, uint16_t source) : by_clock_(by_clock), id_(id) {
  pattern_.source = source;
}

void LaneQueue::push(Packet packet) {
  packets_.push_back(owned(std::move(packet)));
  if (packets_.size() == 1) {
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
  task_batch_ = 0;
  cursor_ = EntryCursor(packet);
  malformed_ = !cursor_.advance();
}

void LaneQueue::leave_front(EntryBatch& batch) {
  batch.owners.push_back(std::move(packets_.front().owner));
  packets_.pop_front();
  if (!packets_.empty()) {
    open_front();
  }
}

void LaneQueue::take_malformed(EntryBatch& batch) {
  Entry& entry = batch.entries[batch.size++] = pattern_;
  entry.time = time();
  entry.task = batch.keep(Task{});
  entry.lost = packets_.front().header.end.entries - cursor_.position().entries;
  entry.loss_cause = STBPF_LOSS_DAMAGED;
  leave_front(batch);
}

uint64_t LaneQueue::take_run(EntryBatch& batch, const Limits& limits) {
  uint64_t last_key = key();
  if (malformed_) [[unlikely]] {
    take_malformed(batch);
    return last_key;
  }
  if (task_batch_ != batch.number && !cursor_.has_new_task()) {
    pattern_.task = batch.keep(task_);
  }
  task_batch_ = batch.number;

  // Copies, so that the compiler can keep them in registers across the stores to the batch.
  EntryCursor cursor = cursor_;
  const uint64_t last_in_packet = packets_.front().header.end.entries;
  Entry* out = batch.entries.data() + batch.size;
  const Entry* const out_end = batch.entries.data() + batch.entries.size();
  bool more = false;
  for (;;) {
    if (cursor.has_new_task()) [[unlikely]] {
      task_ = cursor.new_task();
      pattern_.task = batch.keep(task_);
    }
    *out = pattern_;
    out->sequence = cursor.position().sequence;
    out->time = cursor.position().time;
    out->data = cursor.records().data();
    out->size = cursor.records().size();
    out->probe_and_flags = cursor.probe_and_flags();
    if (cursor.records().empty()) [[unlikely]] {
      out->lost = 1;
      out->loss_cause = cause_of_failure(cursor.probe_and_flags());
    }
    ++out;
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
