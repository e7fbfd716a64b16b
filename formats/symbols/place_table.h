#pragma once

#include <bit>
#include <cstdint>
#include <vector>

#include "formats/symbols/code_file.h"

namespace stbpf {

// A hash table from places in files to small values, flat so that a hit is one memory access.
// The caller keeps the files alive, so that their addresses are not reused.
template <typename Value>
class PlaceTable {
 public:
  PlaceTable() { clear(); }

  const Value* find(const CodeFile* file, uint64_t offset) const {
    const Slot& slot = slots_[index_of(file, offset)];
    return slot.file == nullptr ? nullptr : &slot.value;
  }

  void set(const CodeFile* file, uint64_t offset, Value value) {
    if (size_ * 2 >= slots_.size()) {
      for (const Slot& old : resize(slots_.size() * 2)) {
        if (old.file != nullptr) {
          slots_[index_of(old.file, old.offset)] = old;
        }
      }
    }
    Slot& slot = slots_[index_of(file, offset)];
    size_ += slot.file == nullptr ? 1 : 0;
    slot = {file, offset, value};
  }

  size_t size() const { return size_; }

  void clear() {
    resize(kLeastSlots);
    size_ = 0;
  }

 private:
  static constexpr size_t kLeastSlots = 1024;

  struct Slot {
    const CodeFile* file = nullptr;
    uint64_t offset = 0;
    Value value{};
  };

  // The slot of this place, or the free one where it belongs.
  size_t index_of(const CodeFile* file, uint64_t offset) const {
    constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
    const uint64_t mixed = (offset + (reinterpret_cast<uintptr_t>(file) << 16)) * kGoldenRatio;
    size_t index = (mixed ^ mixed >> 32) * kGoldenRatio >> shift_;
    while ((slots_[index].offset != offset || slots_[index].file != file) &&
           slots_[index].file != nullptr) {
      index = (index + 1) & mask_;
    }
    return index;
  }

  // Returns the old slots.
  std::vector<Slot> resize(size_t count) {
    mask_ = count - 1;
    shift_ = std::countl_zero(uint64_t{mask_});
    return std::exchange(slots_, std::vector<Slot>(count));
  }

  std::vector<Slot> slots_;
  size_t mask_ = 0;
  int shift_ = 0;
  size_t size_ = 0;
};

}  // namespace stbpf
