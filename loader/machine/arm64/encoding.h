// The few classes of A64 instruction that matter to probes and frames. They are taken apart here,
// since Capstone 4 knows nothing after Armv8.2: no signed return, and no atomic instruction.
#pragma once

#include <cstdint>
#include <optional>

namespace stbpf::arm64 {

inline constexpr size_t kWidth = 4;

inline constexpr uint8_t kGoroutine = 28;
inline constexpr uint8_t kFp = 29;
inline constexpr uint8_t kLink = 30;
inline constexpr uint8_t kSp = 31;

struct Word {
  uint32_t bits = 0;

  bool is(uint32_t mask, uint32_t value) const { return (bits & mask) == value; }
  bool bit(int number) const { return (bits >> number & 1) != 0; }
  uint32_t field(int lowest, int width) const { return bits >> lowest & ((1U << width) - 1); }
  int64_t signed_field(int lowest, int width) const {
    return static_cast<int32_t>(bits << (32 - lowest - width)) >> (32 - width);
  }
  uint8_t rd() const { return field(0, 5); }
  uint8_t rn() const { return field(5, 5); }
};

// A load or a store at a register plus a constant.
struct Transfer {
  uint8_t base = 0;
  int32_t offset = 0;
  int32_t base_change = 0;  // afterwards
  bool is_load = false;
  uint8_t size = 0;  // of each register
  // Those that are general registers.
  std::optional<uint8_t> first{};
  std::optional<uint8_t> second{};
};

std::optional<Transfer> transfer_of(Word word);

// The 64-bit add and sub of a constant, which `mov` to or from sp is too.
struct Addition {
  uint8_t to = 0;
  uint8_t from = 0;
  int32_t amount = 0;
};

std::optional<Addition> addition_of(Word word);

// What adr or adrp at `address` gives.
std::optional<uint64_t> address_of(Word word, uint64_t address);

// Whether it only computes in general registers and the flags.
bool is_arithmetic(Word word);

// Whether it is among the branches, traps and system instructions.
inline bool may_change_flow(Word word) {
  return word.is(0x1c00'0000, 0x1400'0000) || word.field(16, 16) == 0;
}

// A bit for each general register that it may set, with sp as the last. Calls are not counted.
uint32_t registers_written(Word word);

}  // namespace stbpf::arm64
