#pragma once

#include <array>
#include <span>

#include "formats/wire/entry.h"

namespace stbpf {

// Counts what became of the entries that were made. Summaries are not entries of a program.
struct Tally {
  uint64_t entries = 0;
  std::array<uint64_t, STBPF_LOSS_CAUSES> lost_by_cause{};
  uint64_t unreadable = 0;  // delivered, but with some memory that could not be read
  uint64_t cut = 0;         // delivered, but with a string or stack cut at its limit

  uint64_t lost() const;

  void add(std::span<const Entry> batch);
  // For packets that are stored without being merged.
  void add(const Packet& packet);

 private:
  void add_delivered(uint16_t probe_and_flags);
};

}  // namespace stbpf
