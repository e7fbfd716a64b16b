#include "formats/read/stretch_reader.h"

#include <utility>

#include "formats/store/metadata.h"

namespace stbpf {

void SharedTally::add(const Tally& more) {
  const std::scoped_lock lock(mutex_);
  sum_ += more;
}

Tally SharedTally::sum() const {
  const std::scoped_lock lock(mutex_);
  return sum_;
}

StretchReader::StretchReader(std::vector<Packet> packets, uint16_t source, const Selector* selector,
                             SharedTally& total)
    : packets_(std::move(packets)),
      source_(source),
      selector_(selector != nullptr ? selector->for_another_thread() : nullptr),
      total_(total) {}

std::span<const Entry> StretchReader::next() {
  if (!merger_) {
    merger_ = std::make_unique<Merger>(source_, packets_);
  }
  const std::span<const Entry> entries =
      next_selected([&] { return merger_->next(); }, selector_.get(), tally_);
  if (entries.empty()) {
    total_.add(std::exchange(tally_, {}));
  }
  return entries;
}

}  // namespace stbpf
