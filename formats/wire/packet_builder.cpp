#include "formats/wire/packet_builder.h"

#include <algorithm>
#include <utility>

namespace stbpf {

void PacketBuilder::add_record(uint16_t tag, Bytes data) {
  const size_t at = std::max(bytes_.size(), open_at_ + sizeof(stbpf_entry_header));
  bytes_.resize(at + sizeof(stbpf_record_header) + data.size());
  stbpf_put_record_header(&bytes_[at], tag, data.size());
  std::copy_n(data.data(), data.size(), bytes_.data() + at + sizeof(stbpf_record_header));
}

void PacketBuilder::end_entry(uint16_t probe_and_flags, uint64_t sequence, uint64_t time,
                              const Task& task) {
  const size_t records_at = open_at_ + sizeof(stbpf_entry_header);
  size_t size = std::max(bytes_.size(), records_at) - records_at;
  if (size > STBPF_ENTRY_MAX + sizeof(stbpf_record_header)) {
    size = 0;
  }
  const size_t end = records_at + size;
  const bool new_task = std::memcmp(&task, &task_, sizeof task) != 0;
  task_ = task;
  bytes_.resize(end + STBPF_TRAILERS_MAX);
  open_at_ = end + stbpf_seal_entry(&header_.end, &bytes_[open_at_], &bytes_[end], size,
                                    probe_and_flags, sequence, time, new_task ? &task : nullptr);
  bytes_.resize(open_at_);
}

Packet PacketBuilder::take() {
  header_.size = std::exchange(open_at_, 0);
  auto bytes = std::make_shared<std::vector<uint8_t>>(std::exchange(bytes_, {}));
  Packet packet{header_, bytes->data(), bytes};
  header_.start = header_.end;
  header_.task = task_;
  ++header_.number;
  return packet;
}

}  // namespace stbpf
