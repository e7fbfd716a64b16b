#pragma once

#include <vector>

#include "formats/wire/packet.h"

namespace stbpf {

// Writes the packets of one lane in user space.
class PacketBuilder {
 public:
  // Every packet gets the identity in `header`.
  explicit PacketBuilder(const PacketHeader& header) : header_(header) {}

  // Adds a record to the open entry, and opens one if need be.
  void add_record(uint16_t tag, Bytes data);

  // Closes the entry. If it has no record or is too large, it is marked as failed.
  void end_entry(uint16_t probe_and_flags, uint64_t sequence, uint64_t time, const Task& task = {});

  bool empty() const { return open_at_ == 0; }
  bool full() const { return open_at_ >= STBPF_PACKET_FULL; }

  // The closed entries, as a packet that owns them. Call it between entries, once full() at the
  // latest. The next packet carries on from this one.
  Packet take();

 private:
  PacketHeader header_;
  Task task_ = header_.task;
  std::vector<uint8_t> bytes_;
  size_t open_at_ = 0;
};

}  // namespace stbpf
