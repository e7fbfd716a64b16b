#pragma once

#include "formats/merge/merger.h"
#include "formats/read/extract_stream.h"
#include "formats/read/overlap.h"
#include "formats/read/packet_stream.h"
#include "formats/read/stretch_reader.h"

namespace stbpf {

// The entries of one stored capture, through the merger that a live one goes through.
class CaptureReader final : public EntryStream {
 public:
  // `capture` and `context` outlive the reader. Every entry gets `source`. With no
  // `selector`, it gives them all.
  CaptureReader(const StoredCapture& capture, uint16_t source, std::unique_ptr<Selector> selector,
                ReadContext& context);

  std::span<const Entry> next() override;
  std::unique_ptr<EntryStream> cut() override;

  // In an extract: that of what next() last gave.
  Turn turn() const { return extract_ ? extract_->turn() : 0; }
  // When the entries of a gap that next() gave were lost. Ask once for each.
  LossPeriod take_loss_period(const Entry& gap) { return losses_.take(gap); }
  // Of what next() has given, and of the stretches that have been read to their ends.
  Tally tally() const;
  // Adds what the capture's snapshots leave out, if it has any.
  void add_notices(Shortfalls& shortfalls) const;

 private:
  std::optional<PacketHeader> peek();
  bool feed_merger(bool is_drained);
  std::span<const Entry> next_merged();
  void account_for(const PacketHeader& header);
  void add_unseen_losses();

  const StoredCapture* capture_;
  std::unique_ptr<Selector> selector_;
  PacketStream packets_;
  LossPeriods losses_;
  std::optional<ExtractStream> extract_;  // in place of the merger
  std::optional<OverlapRemover> overlap_;
  Merger merger_;
  uint16_t source_;
  bool closed_ = false;
  size_t gathered_ = 0;      // bytes that the merger has had since it was drained or cut
  bool must_drain_ = false;  // the last stretch was too large to cut
  Tally tally_;
  SharedTally of_stretches_;
  std::unordered_map<uint64_t, uint64_t> lane_ends_;
  std::unordered_map<uint32_t, uint64_t>
      accounted_;  // by CPU: the entries that the merger knows of
};

}  // namespace stbpf
