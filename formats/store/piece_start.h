#pragma once

#include <optional>

#include "formats/store/metadata.h"

namespace stbpf {

// A packet is never split between pieces, and those of different lanes overlap. So a piece may
// begin with holes, whose entries are in the piece before. This finds where the holes end.
class PieceStart {
 public:
  void begin_piece();
  void add(const Packet& packet);

  // For whoever reads the open piece without the one before. None if it has no such holes.
  std::optional<Notice> notice(const Metadata& metadata) const;

 private:
  Position newest_{};
  Position newest_before_{};  // in the earlier pieces
  // The same times for the packets that only the clock orders, as a channel's are in any trace.
  uint64_t newest_by_clock_ = 0;
  uint64_t newest_by_clock_before_ = 0;
  bool has_holes_ = false;
};

}  // namespace stbpf
