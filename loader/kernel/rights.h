#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/base/error.h"
#include "formats/base/file.h"

// What the kernel must offer, and allow, before anything can be traced.

namespace stbpf {

inline constexpr const char* kKernelBtf = "/sys/kernel/btf/vmlinux";

// The capabilities that tracing needs and this process lacks.
std::vector<std::string> missing_capabilities();

bool kernel_has_btf();

// Throws an Error that names what is missing. `btf` stands in for the kernel's own.
void check_can_trace(const std::optional<Path>& btf);

// The Error for a kernel call that failed, with the likely remedy if it was refused.
Error kernel_error(std::string_view what, int error = errno);

// Raises the limits on locked memory and open files as far as this process may.
void raise_limits();

}  // namespace stbpf
