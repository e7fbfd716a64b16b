#include "formats/trace/capture_reader.h"

namespace stbpf {

CaptureReader::CaptureReader(const StoredCapture& capture, uint16_t source, const Filter& filter,
                             Reading& reading)
    : capture_(&capture), packets_(capture, reading), merger_(source) {
  if (!filter.empty()) {
    selection_.emplace(filter, capture.metadata);
  }
  last_loss_.task = &no_task_;
  last_loss_.cpu = STBPF_NO_CPU;
  last_loss_.lane = STBPF_NO_LANE;
  last_loss_.source = source;
  last_loss_.loss_cause = STBPF_LOSS_DAMAGED;
}

void CaptureReader::feed_merger() {
  const PacketHeader* header = packets_.peek();
  if (header == nullptr || (selection_ && selection_->ends_at(*header))) {
    merger_.close();
    closed_ = true;
  } else if (selection_ && !selection_->wants(*header)) {
    merger_.add(mark_of(*header));
    packets_.skip();
  } else if (std::optional<Packet> packet = packets_.take()) {
    if (capture_->may_overlap()) {
      overlap_.apply(*packet, packets_.piece());
    }
    merger_.add(*packet);
  }
}

// The merger sees that a packet is missing only between two others of its lane. The totals in the
// metadata give the rest.
uint64_t CaptureReader::unaccounted() const {
  if (!packets_.has_gaps() || selection_ || capture_->may_overlap()) {
    return 0;
  }
  uint64_t made = 0;
  for (const Piece& piece : capture_->pieces) {
    made += piece.totals ? piece.totals->tally.entries + piece.totals->tally.lost() : 0;
  }
  return made - std::min(made, tally_.entries + tally_.lost());
}

std::span<const Entry> CaptureReader::next() {
  std::span<const Entry> entries;
  while (entries.empty()) {
    entries = merger_.next();
    if (!entries.empty()) {
      last_loss_.time = entries.back().time;
      last_loss_.packet_flags = entries.back().packet_flags & STBPF_PACKET_TIMED;
      entries = selection_ ? selection_->pick(entries) : entries;
    } else if (!closed_) {
      feed_merger();
    } else if (last_loss_.lost == 0 && unaccounted() != 0) {
      last_loss_.lost = unaccounted();
      entries = {&last_loss_, 1};
    } else {
      break;
    }
  }
  tally_.add(entries);
  return entries;
}

}  // namespace stbpf
