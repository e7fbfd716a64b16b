#pragma once

#include "formats/wire/packet.h"

namespace stbpf {

// Why an entry that has no records failed.
inline LossCause cause_of_failure(uint16_t probe_and_flags) {
  return (probe_and_flags & STBPF_ENTRY_UNREADABLE) != 0 ? STBPF_LOSS_UNREADABLE
         : (probe_and_flags & STBPF_ENTRY_CUT) != 0      ? STBPF_LOSS_UNTRACKED
                                                         : STBPF_LOSS_TOO_LARGE;
}

// Steps through the entries of a packet, undoing their delta encoding. It never reads outside the
// packet, whatever the bytes are.
class EntryCursor {
 public:
  EntryCursor() = default;
  explicit EntryCursor(const Packet& packet)
      : next_(packet.data),
        end_(packet.data + packet.header.size),
        position_(packet.header.start),
        swapped_(packet.swapped()) {}

  // Moves to the next entry. False at the end, or at an entry that overruns the packet.
  bool advance() {
    if (left() < sizeof(stbpf_entry_header)) {
      return false;
    }
    size_ = field<uint16_t>(offsetof(stbpf_entry_header, size));
    probe_ = field<uint16_t>(offsetof(stbpf_entry_header, probe));
    size_t length = sizeof(stbpf_entry_header) + size_;
    if ((probe_ & (STBPF_ENTRY_WIDE | STBPF_ENTRY_NEW_TASK)) != 0) [[unlikely]] {
      length += ((probe_ & STBPF_ENTRY_WIDE) != 0 ? sizeof(stbpf_wide) : 0) +
                (has_new_task() ? sizeof(Task) : 0);
    }
    if (length > left()) [[unlikely]] {
      return false;
    }
    records_ = next_ + sizeof(stbpf_entry_header);
    if ((probe_ & STBPF_ENTRY_WIDE) != 0) [[unlikely]] {
      const uint8_t* wide = records_ + size_;
      position_.sequence = load<uint64_t>(wide + offsetof(stbpf_wide, sequence), swapped_);
      position_.time = load<uint64_t>(wide + offsetof(stbpf_wide, time), swapped_);
    } else {
      position_.sequence += field<uint16_t>(offsetof(stbpf_entry_header, sequence_step));
      position_.time += field<uint32_t>(offsetof(stbpf_entry_header, time_step));
    }
    ++position_.entries;
    next_ += length;
    return true;
  }

  // Bytes after the current entry. If advance() fails with some left, the packet is malformed.
  size_t left() const { return end_ - next_; }
  // Where the lane stands after the current entry, or before the first.
  const Position& position() const { return position_; }

  // These describe the current entry.
  Bytes records() const { return {records_, size_}; }
  uint16_t probe_and_flags() const { return probe_; }
  bool has_new_task() const { return (probe_ & STBPF_ENTRY_NEW_TASK) != 0; }
  Task new_task() const {
    auto task = load<Task>(next_ - sizeof(Task));
    if (swapped_) {
      task.pid = swap_bytes(task.pid);
      task.tid = swap_bytes(task.tid);
    }
    return task;
  }

 private:
  template <typename T>
  T field(size_t offset) const {
    return load<T>(next_ + offset, swapped_);
  }

  const uint8_t* next_ = nullptr;
  const uint8_t* end_ = nullptr;
  const uint8_t* records_ = nullptr;
  Position position_{};
  uint16_t size_ = 0;
  uint16_t probe_ = 0;
  bool swapped_ = false;
};

}  // namespace stbpf
