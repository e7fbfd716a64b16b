#pragma once

#include "formats/wire/cursor.h"

namespace stbpf {

// A place between two entries of a packet, with what it takes to decode from there.
struct Boundary {
  Position position{};
  Task task{};
  uint32_t offset = 0;
};

// The place before the first entry whose position fails passes(const Position&).
template <typename Passes>
Boundary find_boundary(const Packet& packet, Passes passes) {
  Boundary boundary{packet.header.start, packet.header.task};
  for (EntryCursor cursor(packet); cursor.advance() && passes(cursor.position());) {
    if (cursor.has_new_task()) [[unlikely]] {
      boundary.task = cursor.new_task();
    }
    boundary.position = cursor.position();
    boundary.offset = packet.header.size - cursor.left();
  }
  return boundary;
}

// These two split a packet into two that each decode alone.
Packet part_before(Packet packet, const Boundary& boundary);
void drop_before(Packet& packet, const Boundary& boundary);

// Drops the entries that are among the first `count` of the packet's lane, lost ones included.
// What is left decodes alone: header.start and header.task are those after the last entry dropped.
// So with a count past its end, the packet is empty and they say where the lane stands.
void drop_entries_before(Packet& packet, uint64_t count);

// The sequence number and time of the packet's first entry. For a loss, the least that they can be.
Position first_position(const Packet& packet);

// A packet that has the floors of `header`, and stands for no entry.
Packet beacon_of(PacketHeader header);

}  // namespace stbpf
