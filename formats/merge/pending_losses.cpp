#include "formats/merge/pending_losses.h"

#include <algorithm>

namespace stbpf {

std::optional<Loss> PendingLosses::take_for_gap(uint64_t key, uint64_t gap) {
  for (auto at = losses_.begin(); at != losses_.end(); ++at) {
    Loss& loss = at->second;
    const bool overdue = loss.last_key < key;
    if (!overdue && gap == 0) {
      break;
    }
    if (!overdue && loss.after_key + 1 >= key) {
      continue;
    }
    Loss part = loss;
    part.count = overdue ? loss.count : std::min(gap, loss.count);
    loss.count -= part.count;
    if (loss.count == 0) {
      losses_.erase(at);
    }
    return part;
  }
  return std::nullopt;
}

std::optional<Loss> PendingLosses::take_begun_before(uint64_t key) {
  const auto at = std::ranges::find_if(
      losses_, [&](const auto& pending) { return pending.second.after_key < key; });
  if (at == losses_.end()) {
    return std::nullopt;
  }
  return losses_.extract(at).mapped();
}

}  // namespace stbpf
