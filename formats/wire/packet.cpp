#include "formats/wire/packet.h"

#include <array>
#include <vector>

namespace stbpf {
namespace {

template <typename... Integers>
void swap_each(Integers&... integers) {
  ((integers = swap_bytes(integers)), ...);
}

}  // namespace

Packet owned(Packet packet) {
  if (!packet.owner) {
    auto copy =
        std::make_shared<std::vector<uint8_t>>(packet.data, packet.data + packet.header.size);
    packet.data = copy->data();
    packet.owner = std::move(copy);
  }
  return packet;
}

PacketHeader new_packet_header(stbpf_order order, uint32_t cpu, uint32_t lane) {
  PacketHeader header{};
  std::memcpy(header.magic, STBPF_PACKET_MAGIC, sizeof header.magic);
  header.major = STBPF_WIRE_MAJOR;
  header.minor = STBPF_WIRE_MINOR;
  header.byte_order = kHostByteOrder;
  header.pointer_size = sizeof(void*);
  header.long_size = sizeof(long);
  header.order = order;
  header.cpu = cpu;
  header.lane = lane;
  return header;
}

void swap_header(PacketHeader& header) {
  swap_each(header.cpu, header.lane, header.size, header.number, header.last_sent);
  for (Position* position : {&header.start, &header.end}) {
    swap_each(position->entries, position->sequence, position->time);
  }
  swap_each(header.task.pid, header.task.tid, header.sequence_floor, header.time_floor,
            header.serial, header.stored_size, header.checksum);
}

std::string_view loss_cause_name(LossCause cause) {
  constexpr std::array<std::string_view, STBPF_LOSS_CAUSES> kNames{
      "none", "buffer_full", "no_lane", "too_large", "unreadable", "damaged", "untracked"};
  return kNames.at(cause);
}

}  // namespace stbpf
