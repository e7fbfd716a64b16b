#include "formats/decode/struct_plan.h"

#include <algorithm>
#include <bit>

namespace stbpf {

const Enumerator* find_enumerator(const Step& step, uint64_t bits) {
  const std::vector<const Enumerator*>& sorted = *step.enumerators;
  // Most enums count from 0.
  if (bits != 0 && bits < sorted.size() && sorted[bits]->value == bits &&
      sorted[bits - 1]->value != bits) {
    return sorted[bits];
  }
  const auto found = std::ranges::lower_bound(sorted, bits, {}, &Enumerator::value);
  return found != sorted.end() && (*found)->value == bits ? *found : nullptr;
}

WideInteger Value::wide() const {
  const bool big_endian = (kHostByteOrder == STBPF_BIG_ENDIAN) != swapped;
  const unsigned width = step.bit_size != 0 ? step.bit_size : 8 * step.size;
  const unsigned size = (step.bit_offset + width + 7) / 8;
  // How many bits of the least significant byte belong to something else.
  const unsigned skip = big_endian ? 8 * size - step.bit_offset - width : step.bit_offset;
  const auto byte = [&](unsigned rank) -> uint64_t {
    return rank < size ? at[big_endian ? size - 1 - rank : rank] : 0;
  };
  WideInteger number;
  for (unsigned rank = 0; 8 * rank < width; ++rank) {
    const uint64_t eight_bits = (byte(rank) | byte(rank + 1) << 8) >> skip & 0xff;
    (rank < 8 ? number.low : number.high) |= eight_bits << 8 * (rank % 8);
  }
  uint64_t& top = width > 64 ? number.high : number.low;
  const unsigned spare = -width % 64;
  top <<= spare;
  top = step.is_signed ? static_cast<int64_t>(top) >> spare : top >> spare;
  if (width <= 64 && step.is_signed) {
    number.high = static_cast<int64_t>(number.low) >> 63;
  }
  return number;
}

double Value::floating() const {
  if (step.size == sizeof(float)) {
    return std::bit_cast<float>(load<uint32_t>(at, swapped));
  }
  return std::bit_cast<double>(load<uint64_t>(at, swapped));
}

std::optional<Flaws> check_stacks(Bytes data, size_t count, bool swapped) {
  Flaws flaws = 0;
  for (; count != 0; --count) {
    const std::optional<StackRecord> stack = take_stack(data, swapped);
    if (!stack) {
      return std::nullopt;
    }
    flaws |= stack->flaws;
  }
  return data.empty() ? std::optional(flaws) : std::nullopt;
}

BucketRange bucket_range(const Type& histogram, size_t index) {
  const bool linear = histogram.step != 0;
  const auto start = [&](uint64_t bucket) -> uint64_t {
    return linear ? histogram.minimum + (bucket - 1) * histogram.step : uint64_t{1} << (bucket - 1);
  };
  BucketRange range;
  if (index != 0) {
    range.least = start(index);
  } else if (!linear) {
    range.least = 0;
  }
  if (index + 1 != histogram.count) {
    range.most = start(index + 1) - 1;
  }
  return range;
}

}  // namespace stbpf
