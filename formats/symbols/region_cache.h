#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "formats/symbols/mapping_history.h"
#include "formats/symbols/symbolizer.h"

namespace stbpf {

inline uint32_t pid_of(const AddressSpace& where) {
  return where.space == STBPF_SPACE_KERNEL ? kKernelPid : where.pid;
}

// One thread's copy of the Regions that it last needed. A hit takes no lock.
class RegionCache {
 public:
  explicit RegionCache(const MappingHistory& history) : history_(history) {}

  // Calls look_up() for a Region that it does not have. The result lasts until the next call.
  template <typename LookUp>
  const Region& find(uint32_t pid, uint64_t time, uint64_t address, LookUp look_up) {
    Bucket& bucket = buckets_[pid % buckets_.size()];
    std::vector<Entry>& entries = bucket.entries;
    if (const uint32_t version = history_.version(pid); version != bucket.version) [[unlikely]] {
      bucket.version = version;
      entries.clear();
    }
    for (auto entry = entries.begin(); entry != entries.end(); ++entry) {
      const Region& region = entry->region;
      if (address - region.start < region.end - region.start && entry->pid == pid &&
          time - region.from < region.until - region.from) {
        return entry - entries.begin() < kNearFront ? region : move_to_front(entries, entry);
      }
    }
    return add(entries, {pid, look_up()});
  }

  void clear() { buckets_ = {}; }

 private:
  static constexpr size_t kMostEntries = 64;
  static constexpr ptrdiff_t kNearFront = 6;

  struct Entry {
    uint32_t pid = 0;
    Region region;
  };

  struct Bucket {
    uint32_t version = 0;
    std::vector<Entry> entries;  // roughly, the last used first
  };

  [[gnu::noinline]] static const Region& move_to_front(std::vector<Entry>& entries,
                                                       std::vector<Entry>::iterator entry) {
    std::rotate(entries.begin(), entry, entry + 1);
    return entries.front().region;
  }

  [[gnu::noinline]] static const Region& add(std::vector<Entry>& entries, Entry entry) {
    if (entries.size() == kMostEntries) {
      entries.pop_back();
    }
    return entries.insert(entries.begin(), std::move(entry))->region;
  }

  const MappingHistory& history_;
  std::array<Bucket, MappingHistory::kVersions> buckets_;
};

}  // namespace stbpf
