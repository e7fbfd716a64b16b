#include "formats/read/capture_reader.h"

#include <fmt/format.h>

#include "formats/base/units.h"
#include "formats/store/history_notices.h"

namespace stbpf {
namespace {

// No writer has a lane with this number, and no entry comes after this key.
constexpr uint32_t kUnseenLane = STBPF_NO_LANE - 1;
constexpr uint64_t kLastKey = UINT64_MAX - 1;

Notice hole_between(const Piece& earlier, const Piece& later, uint64_t count) {
  const bool adjacent = later.number == earlier.number + 1;
  return {kOverwritten, count,
          fmt::format("{} {} between snapshots {} and {}",
                      format_count(count, "entry was", "entries were"),
                      adjacent ? "overwritten" : "left out", earlier.number, later.number)};
}

}  // namespace

CaptureReader::CaptureReader(const StoredCapture& capture, uint16_t source,
                             std::unique_ptr<Selector> selector, ReadContext& context)
    : capture_(&capture),
      selector_(std::move(selector)),
      packets_(capture, context, selector_.get()),
      merger_(source),
      source_(source) {
  if (capture.metadata.contents == Contents::extract) {
    extract_.emplace(capture, packets_, selector_.get(), losses_, source);
  } else if (capture.may_overlap()) {
    overlap_.emplace(capture);
  }
}

// The next packet's header, with floors that hold for the whole capture.
std::optional<PacketHeader> CaptureReader::peek() {
  const PacketHeader* stored = packets_.peek();
  if (stored == nullptr) {
    return std::nullopt;
  }
  PacketHeader header = *stored;
  if (overlap_) {
    overlap_->lower_floors(header, packets_.piece());
  }
  return header;
}

// The merger hears nothing of the packets that are not wanted, not even their floors. So its output
// is the same whether an index leaps over them or not. False at the end, and if the next packet
// must wait until the merger is drained.
bool CaptureReader::feed_merger(bool is_drained) {
  std::optional<PacketHeader> header = peek();
  while (header && selector_ && !selector_->ends_at(*header) && !selector_->wants(*header)) {
    packets_.skip();
    header = peek();
  }
  const bool is_over = !header || (selector_ && selector_->ends_at(*header));
  if (!is_drained && (is_over || merger_.would_stop_cuts(*header))) {
    return false;
  }
  if (is_over) {
    if (!selector_ && !overlap_) {
      add_unseen_losses();
    }
    merger_.close();
    closed_ = true;
  } else if (std::optional<Packet> packet = packets_.take()) {
    if (overlap_) {
      overlap_->lower_floors(packet->header, packets_.piece());
      overlap_->drop_repeats(*packet, packets_.piece());
    }
    account_for(packet->header);
    if (packet->is_loss() && !packet->is_beacon()) {
      losses_.add(*packet);
    }
    merger_.add(*packet);
    gathered_ += sizeof(PacketHeader) + packet->header.size;
  }
  return !closed_;
}

void CaptureReader::account_for(const PacketHeader& header) {
  uint64_t& end = lane_ends_.try_emplace(lane_id(header), header.start.entries).first->second;
  accounted_[header.cpu] += header.end.entries - std::exchange(end, header.end.entries);
}

// The merger sees that a packet is missing only between two others of its lane. The totals in the
// metadata give the rest, which are reported after the last entry.
void CaptureReader::add_unseen_losses() {
  std::map<uint32_t, uint64_t> written;
  for (const Piece& piece : capture_->pieces) {
    for (const auto& [cpu, file] : piece.totals ? piece.totals->files : FilesByCpu()) {
      written[cpu] += file.entries;
    }
  }
  for (const auto& [cpu, entries] : written) {
    if (entries > accounted_[cpu]) {
      PacketHeader header = new_packet_header(capture_->metadata.order, cpu, kUnseenLane);
      header.flags = capture_->metadata.timed ? STBPF_PACKET_TIMED : 0;
      header.loss_cause = STBPF_LOSS_DAMAGED;
      header.start = {0, kLastKey, kLastKey};
      header.end = {entries - accounted_[cpu], kLastKey, kLastKey};
      merger_.add({header, nullptr, nullptr});
    }
  }
}

void CaptureReader::add_notices(Shortfalls& shortfalls) const {
  const std::vector<Piece>& pieces = capture_->pieces;
  for (size_t index = 0; index < pieces.size(); ++index) {
    const uint64_t hole = overlap_ ? overlap_->holes()[index] : 0;
    // One that has lost its metadata has no number, and is reported as damaged.
    if (hole != 0 && pieces[index - 1].number != 0 && pieces[index].number != 0) {
      shortfalls.add(hole_between(pieces[index - 1], pieces[index], hole));
    }
    // With no hole before it, earlier pieces or snapshots have what the oldest part of this one
    // lacks.
    if (const auto& totals = pieces[index].totals; totals && (index == 0 || hole != 0)) {
      std::ranges::copy_if(totals->shortfalls.notices, std::back_inserter(shortfalls.notices),
                           [](const Notice& notice) { return notice.name == kUnevenHistory; });
    }
  }
}

std::span<const Entry> CaptureReader::next_merged() {
  std::span<const Entry> entries = merger_.next();
  for (; entries.empty() && !closed_; entries = merger_.next()) {
    gathered_ = 0;
    must_drain_ = false;
    const size_t turn = merger_.packets_per_turn();
    for (size_t fed = 0; fed < turn && feed_merger(fed == 0); ++fed) {
    }
  }
  return entries;
}

std::span<const Entry> CaptureReader::next() {
  return next_selected([&] { return extract_ ? extract_->next() : next_merged(); }, selector_.get(),
                       tally_);
}

std::unique_ptr<EntryStream> CaptureReader::cut() {
  while (!extract_ && !must_drain_ && merger_.can_cut()) {
    if (gathered_ < merger_.stretch_size() && feed_merger(false)) {
      continue;
    }
    // A loss or the end of the trace can stop a stretch short.
    if (gathered_ < merger_.stretch_size() / 4) {
      break;
    }
    gathered_ = 0;
    std::optional<std::vector<Packet>> stretch = merger_.take_stretch();
    if (stretch && !stretch->empty()) {
      return std::make_unique<StretchReader>(std::move(*stretch), source_, selector_.get(),
                                             of_stretches_);
    }
    must_drain_ = !stretch;
  }
  return nullptr;
}

Tally CaptureReader::tally() const {
  Tally sum = of_stretches_.sum();
  return sum += tally_;
}

}  // namespace stbpf
