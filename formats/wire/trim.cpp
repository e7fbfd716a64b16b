#include "formats/wire/trim.h"

#include <algorithm>

namespace stbpf {

Packet part_before(Packet packet, const Boundary& boundary) {
  packet.header.size = boundary.offset;
  packet.header.end = boundary.position;
  return packet;
}

void drop_before(Packet& packet, const Boundary& boundary) {
  packet.data += boundary.offset;
  packet.header.size -= boundary.offset;
  packet.header.start = boundary.position;
  packet.header.task = boundary.task;
}

void drop_entries_before(Packet& packet, uint64_t count) {
  drop_before(packet,
              find_boundary(packet, [&](const Position& at) { return at.entries <= count; }));
  PacketHeader& header = packet.header;
  // A loss packet has no entries to step over.
  header.start.entries =
      std::max<uint64_t>(header.start.entries, std::min<uint64_t>(count, header.end.entries));
}

Position first_position(const Packet& packet) {
  EntryCursor cursor(packet);
  const bool has_entry = cursor.advance();
  Position first = cursor.position();
  first.sequence += !has_entry && packet.header.order != STBPF_ORDER_CLOCK ? 1 : 0;
  return first;
}

Packet beacon_of(PacketHeader header) {
  header.start = header.end;
  header.size = 0;
  header.loss_cause = STBPF_LOSS_NONE;
  return {header, nullptr, nullptr};
}

}  // namespace stbpf
