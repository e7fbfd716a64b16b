#include "formats/base/kernel_time.h"

#include <cinttypes>
#include <cstdio>

#include "formats/base/clock.h"
#include "formats/base/file.h"

namespace stbpf {
namespace {

int64_t namespace_offset() {
  const std::string offsets = try_read_file("/proc/self/timens_offsets").value_or("");
  int64_t seconds = 0;
  int64_t nanoseconds = 0;
  // The first line is that of the monotonic clock.
  std::sscanf(offsets.c_str(), "%*s %" SCNd64 " %" SCNd64, &seconds, &nanoseconds);
  return seconds * 1'000'000'000 + nanoseconds;
}

}  // namespace

uint64_t kernel_time() {
  static const int64_t kOffset = namespace_offset();
  return clock_ns(CLOCK_MONOTONIC) - kOffset;
}

}  // namespace stbpf
