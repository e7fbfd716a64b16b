#include "formats/store/piece_start.h"

#include <fmt/format.h>

#include "formats/base/units.h"
#include "formats/store/history_notices.h"
#include "formats/wire/trim.h"

namespace stbpf {

void PieceStart::begin_piece() {
  newest_before_ = newest_;
  newest_by_clock_before_ = newest_by_clock_;
  has_holes_ = false;
}

void PieceStart::add(const Packet& packet) {
  const PacketHeader& header = packet.header;
  if (packet.is_loss() || packet.is_beacon() || header.order == STBPF_ORDER_PER_CPU) {
    return;
  }
  const Position first = first_position(packet);
  if (header.order == STBPF_ORDER_CLOCK) {
    has_holes_ |= first.time < newest_before_.time;
    newest_by_clock_ = std::max<uint64_t>(newest_by_clock_, header.end.time);
  } else {
    has_holes_ |=
        first.sequence < newest_before_.sequence ||
        ((header.flags & STBPF_PACKET_TIMED) != 0 && first.time < newest_by_clock_before_);
  }
  newest_.sequence = std::max(newest_.sequence, header.end.sequence);
  newest_.time = std::max(newest_.time, header.end.time);
}

std::optional<Notice> PieceStart::notice(const Metadata& metadata) const {
  if (!has_holes_) {
    return std::nullopt;
  }
  const uint64_t since = newest_before_.time + 1 - metadata.start.monotonic_ns;
  const std::string whole_from =
      metadata.timed ? format_seconds(since) : fmt::format("entry {}", newest_before_.sequence + 1);
  return Notice{kUnevenHistory, 1,
                fmt::format("piece {} lacks some CPUs' entries before {}, which went "
                            "to an earlier piece",
                            metadata.number, whole_from)};
}

}  // namespace stbpf
