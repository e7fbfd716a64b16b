#pragma once

#include <linux/bpf.h>

#include <cstdint>

namespace stbpf {

constexpr bpf_insn instruction(uint8_t code, uint8_t to = 0, uint8_t from = 0, int16_t offset = 0,
                               int32_t value = 0) {
  return {.code = code,
          .dst_reg = static_cast<uint8_t>(to & 0xf),
          .src_reg = static_cast<uint8_t>(from & 0xf),
          .off = offset,
          .imm = value};
}

// The one operation that takes two instructions.
inline constexpr uint8_t kLoad64 = BPF_LD | BPF_IMM | BPF_DW;
inline constexpr bpf_insn kZeroResult = instruction(BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0);
inline constexpr bpf_insn kExit = instruction(BPF_JMP | BPF_EXIT);

}  // namespace stbpf
