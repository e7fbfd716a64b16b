#include "formats/merge/tally.h"

#include <numeric>

#include "formats/wire/cursor.h"

namespace stbpf {

uint64_t Tally::lost() const {
  return std::accumulate(lost_by_cause.begin(), lost_by_cause.end(), uint64_t{0});
}

inline void Tally::add_delivered(uint16_t probe_and_flags) {
  // One test finds everything unusual, since the flags and the reserved ids are the high values.
  if (probe_and_flags < STBPF_PROBES_MAX) [[likely]] {
    return;
  }
  entries -= (probe_and_flags & STBPF_PROBE_MASK) == STBPF_PROBE_SUMMARY ? 1 : 0;
  unreadable += (probe_and_flags & STBPF_ENTRY_UNREADABLE) != 0 ? 1 : 0;
  cut += (probe_and_flags & STBPF_ENTRY_CUT) != 0 ? 1 : 0;
}

void Tally::add(std::span<const Entry> batch) {
  entries += batch.size();
  for (const Entry& entry : batch) {
    if (entry.is_loss()) [[unlikely]] {
      --entries;
      lost_by_cause.at(entry.loss_cause) += entry.lost;
    } else {
      add_delivered(entry.probe_and_flags);
    }
  }
}

void Tally::add(const Packet& packet) {
  if (packet.is_loss()) {
    lost_by_cause.at(packet.header.loss_cause) += packet.count();
    return;
  }
  entries += packet.count();
  for (EntryCursor cursor(packet); cursor.advance();) {
    if (cursor.records().empty()) [[unlikely]] {
      --entries;
      ++lost_by_cause.at(cause_of_failure(cursor.probe_and_flags()));
    } else {
      add_delivered(cursor.probe_and_flags());
    }
  }
}

}  // namespace stbpf
