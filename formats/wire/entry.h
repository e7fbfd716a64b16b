#pragma once

#include <optional>
#include <span>

#include "formats/wire/packet.h"

namespace stbpf {

// A tag and its bytes. Integers in them are in the byte order of the entry.
struct Record {
  uint16_t tag = 0;
  Bytes data;
};

// What one probe hit said, or a gap where entries were lost. Its views last as long as the span
// that it came in.
struct Entry {
  uint64_t sequence = 0;  // 0 in clock order, which takes no numbers
  uint64_t time = 0;      // CLOCK_MONOTONIC; see timed()
  const uint8_t* data = nullptr;
  const Task* task = nullptr;  // never null; all zeros unless names_task()
  uint64_t lost = 0;           // for a gap, how many entries it stands for
  uint32_t cpu = 0;            // or STBPF_NO_CPU
  uint32_t lane = 0;           // time never goes back within one (source, cpu, lane)
  uint16_t size = 0;           // of the records
  uint16_t probe_and_flags = 0;
  uint16_t source = 0;  // which trace, when several are read together
  uint8_t loss_cause = STBPF_LOSS_NONE;
  uint8_t packet_flags = 0;
  uint8_t pointer_size = 0;
  uint8_t long_size = 0;
  bool swapped = false;  // the writer had the other byte order

  bool is_loss() const { return lost != 0; }
  uint16_t probe() const { return probe_and_flags & STBPF_PROBE_MASK; }
  bool timed() const { return (packet_flags & STBPF_PACKET_TIMED) != 0; }
  bool names_task() const { return (packet_flags & STBPF_PACKET_TASKS) != 0; }
  std::string_view comm() const { return up_to_nul(task->comm, sizeof task->comm); }
};

// Calls visit(Record) for each record in order. Returns false if one overran the entry, which
// only a corrupt or hostile writer can cause; the records before it have been visited.
template <typename Visit>
bool for_each_record(const Entry& entry, Visit&& visit) {
  const uint8_t* at = entry.data;
  size_t left = entry.size;
  while (left >= sizeof(stbpf_record_header)) {
    const auto tag = load<uint16_t>(at + offsetof(stbpf_record_header, tag), entry.swapped);
    const auto size = load<uint16_t>(at + offsetof(stbpf_record_header, size), entry.swapped);
    at += sizeof(stbpf_record_header);
    left -= sizeof(stbpf_record_header);
    if (size > left) [[unlikely]] {
      return false;
    }
    visit(Record{tag, {at, size}});
    at += size;
    left -= size;
  }
  return left == 0;
}

// The path of the task's cgroup. None if the capture does not name cgroups, or did not know it.
inline std::optional<std::string_view> cgroup_of(const Entry& entry) {
  std::optional<std::string_view> path;
  if ((entry.packet_flags & STBPF_PACKET_CGROUPS) != 0) [[unlikely]] {
    for_each_record(entry, [&](const Record& record) {
      if (record.tag == STBPF_TAG_CGROUP) {
        path = as_text(record.data);
      }
    });
  }
  return path;
}

// Hands out entries in order, some at a time.
class EntryStream {
 public:
  virtual ~EntryStream() = default;

  // Valid until the next call. Empty when there are no more.
  virtual std::span<const Entry> next() = 0;

  // In place of next(): many entries, as a stream that any thread may read while this one goes on.
  // It may be empty, and must not outlive this one. Null if the next entries are for next() to
  // give.
  virtual std::unique_ptr<EntryStream> cut() { return nullptr; }
};

}  // namespace stbpf
