#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

namespace stbpf {

inline constexpr uint64_t kKiB = 1024;
inline constexpr uint64_t kMiB = 1024 * kKiB;
inline constexpr uint64_t kGiB = 1024 * kMiB;

using Duration = std::chrono::nanoseconds;

// "4096", "16M", "16 MiB", "1.5g", "16MB": every prefix is a power of 1024. Throws UsageError.
uint64_t parse_size(std::string_view text);

// "10" (seconds), "10s", "250ms", "1.5 min", "1h30m". Throws UsageError.
Duration parse_duration(std::string_view text);

// "16 MiB", "1.5 GiB", "512 B".
std::string format_size(uint64_t bytes);

// "250ms", "90s": exact, in the largest unit that allows it.
std::string format_duration(Duration duration);

// "1.250000000s".
std::string format_seconds(uint64_t nanoseconds);

// "1 entry", "12,345 entries".
std::string format_count(uint64_t count, std::string_view one, std::string_view many);

}  // namespace stbpf
