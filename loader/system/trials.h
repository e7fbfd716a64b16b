#pragma once

// What the host checks try the kernel with. The programs are empty, and the events are disabled.

#include <linux/bpf.h>
#include <array>
#include <optional>
#include "formats/base/error.h"
#include "formats/base/file.h"

namespace stbpf {

inline constexpr const char* kNewerKernel = "Use Linux 6.1 or later.";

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
inline constexpr std::array kEmptyProgram{kZeroResult, kExit};

std::optional<int> number_in(const Path& path);

// For a call that has just failed. `remedy` is for a kernel that lacks the feature.
Error refusal(std::string_view what, const char* remedy);

// An event on one CPU that is never enabled.
Descriptor open_idle_event(uint32_t type, uint64_t config, const char* probed = nullptr);
Descriptor open_buffer_event();

}  // namespace stbpf
