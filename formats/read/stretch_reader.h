#pragma once

#include <mutex>

#include "formats/merge/merger.h"
#include "formats/merge/tally.h"
#include "formats/read/selector.h"

namespace stbpf {

// The next entries from next() that `selector` keeps, if there is one. They are added to `tally`.
template <typename Next>
std::span<const Entry> next_selected(Next next, Selector* selector, Tally& tally) {
  for (;;) {
    const std::span<const Entry> all = next();
    const std::span<const Entry> kept = selector != nullptr ? selector->process(all) : all;
    if (!kept.empty() || all.empty()) {
      tally.add(kept);
      return kept;
    }
  }
}

// A tally that several threads add to.
class SharedTally {
 public:
  void add(const Tally& more);
  Tally sum() const;

 private:
  mutable std::mutex mutex_;
  Tally sum_;
};

// The entries of a stretch that a merger has cut off. All the work is left to the thread that
// reads.
class StretchReader final : public EntryStream {
 public:
  // At their end, what the entries came to is added to `total`.
  StretchReader(std::vector<Packet> packets, uint16_t source, const Selector* selector,
                SharedTally& total);

  std::span<const Entry> next() override;

 private:
  std::vector<Packet> packets_;
  uint16_t source_;
  std::unique_ptr<Selector> selector_;
  SharedTally& total_;
  Tally tally_;
  std::unique_ptr<Merger> merger_;
};

}  // namespace stbpf
