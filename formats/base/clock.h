#pragma once

#include <cstdint>
#include <ctime>

namespace stbpf {

inline uint64_t clock_ns(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return static_cast<uint64_t>(now.tv_sec) * 1'000'000'000 + now.tv_nsec;
}

// One moment on two clocks. It turns the times of entries into times of day.
struct ClockAnchor {
  uint64_t monotonic_ns = 0;
  int64_t wall_ns = 0;  // since 1970, UTC

  int64_t wall_time(uint64_t monotonic) const {
    return static_cast<int64_t>(static_cast<uint64_t>(wall_ns) + (monotonic - monotonic_ns));
  }
};

}  // namespace stbpf
