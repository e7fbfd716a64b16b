#pragma once

// What the host checks try the kernel with. The programs are empty, and the events are disabled.

#include <array>
#include <optional>
#include "formats/base/error.h"
#include "formats/base/file.h"
#include "loader/system/bpf_instructions.h"

namespace stbpf {

inline constexpr const char* kNewerKernel = "Use Linux 6.1 or later.";

inline constexpr std::array kEmptyProgram{kZeroResult, kExit};

std::optional<int> number_in(const Path& path);

// For a call that has just failed. `remedy` is for a kernel that lacks the feature.
Error refusal(std::string_view what, const char* remedy);

// An event on one CPU that is never enabled.
Descriptor open_idle_event(uint32_t type, uint64_t config, const char* probed = nullptr);
Descriptor open_buffer_event();

}  // namespace stbpf
