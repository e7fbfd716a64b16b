#include "formats/base/units.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <optional>
#include <span>

#include "formats/base/error.h"

namespace stbpf {
namespace {

struct Unit {
  std::array<std::string_view, 5> spellings;
  double scale;
};

constexpr std::array<Unit, 5> kSizeUnits{{{{"b", "byte", "bytes"}, 1},
                                          {{"k", "kb", "ki", "kib"}, 0x1p10},
                                          {{"m", "mb", "mi", "mib"}, 0x1p20},
                                          {{"g", "gb", "gi", "gib"}, 0x1p30},
                                          {{"t", "tb", "ti", "tib"}, 0x1p40}}};

constexpr std::array<Unit, 7> kTimeUnits{{{{"ns", "nsec"}, 1},
                                          {{"us", "usec", "µs", "μs"}, 1e3},
                                          {{"ms", "msec"}, 1e6},
                                          {{"s", "sec", "secs", "second", "seconds"}, 1e9},
                                          {{"m", "min", "mins", "minute", "minutes"}, 60e9},
                                          {{"h", "hr", "hrs", "hour", "hours"}, 3600e9},
                                          {{"d", "day", "days"}, 86400e9}}};

// Lower case, without the white space around numbers and units.
std::string squeezed(std::string_view text) {
  std::string result;
  bool after_space = false;
  for (const unsigned char letter : text) {
    if (std::isspace(letter) == 0) {
      // "1 6M" stays wrong.
      if (after_space && std::isdigit(letter) != 0 && !result.empty() &&
          std::isdigit(static_cast<unsigned char>(result.back())) != 0) {
        result += ' ';
      }
      result += static_cast<char>(std::tolower(letter));
    }
    after_space = std::isspace(letter) != 0;
  }
  return result;
}

// Takes one number and its unit from the front of `text`. A bare number is scaled by `bare`.
std::optional<double> take_quantity(std::string_view& text, std::span<const Unit> units,
                                    std::optional<double> bare) {
  double number = 0;
  const auto [end, error] =
      std::from_chars(text.data(), text.data() + text.size(), number, std::chars_format::fixed);
  if (error != std::errc() || !std::isfinite(number) || number < 0) {
    return std::nullopt;
  }
  text.remove_prefix(end - text.data());
  const std::string_view spelling = text.substr(0, text.find_first_of("0123456789"));
  text.remove_prefix(spelling.size());
  if (spelling.empty()) {
    return bare ? std::optional(number * *bare) : std::nullopt;
  }
  for (const Unit& unit : units) {
    if (std::ranges::count(unit.spellings, spelling) != 0) {
      return number * unit.scale;
    }
  }
  return std::nullopt;
}

constexpr double kLargest = 0x1p62;

}  // namespace

uint64_t parse_size(std::string_view text) {
  const std::string plain = squeezed(text);
  std::string_view rest = plain;
  const auto bytes = take_quantity(rest, kSizeUnits, 1);
  if (!bytes || !rest.empty() || *bytes > kLargest) {
    throw UsageError(fmt::format("'{}' is not a size", text),
                     "Write a number and a unit, such as 512K, 16M or 1.5GiB.");
  }
  return std::llround(*bytes);
}

Duration parse_duration(std::string_view text) {
  const std::string plain = squeezed(text);
  std::string_view rest = plain;
  auto total = take_quantity(rest, kTimeUnits, 1e9);
  while (total && !rest.empty()) {
    const auto part = take_quantity(rest, kTimeUnits, std::nullopt);
    total = part ? std::optional(*total + *part) : std::nullopt;
  }
  if (!total || *total > kLargest) {
    throw UsageError(fmt::format("'{}' is not a duration", text),
                     "Write a number and a unit, such as 250ms, 10s or 1h30m.");
  }
  return Duration(std::llround(*total));
}

std::string format_size(uint64_t bytes) {
  constexpr std::array kNames{"B", "KiB", "MiB", "GiB", "TiB"};
  auto scaled = static_cast<double>(bytes);
  size_t unit = 0;
  for (; scaled >= 1024 && unit + 1 < kNames.size(); ++unit) {
    scaled /= 1024;
  }
  return fmt::format("{:g} {}", std::round(scaled * 10) / 10, kNames[unit]);
}

std::string format_duration(Duration duration) {
  constexpr std::array kNames{"ns", "us", "ms", "s"};
  int64_t scaled = duration.count();
  size_t unit = 0;
  for (; scaled % 1000 == 0 && unit + 1 < kNames.size(); ++unit) {
    scaled /= 1000;
  }
  return fmt::format("{}{}", scaled, kNames[unit]);
}

std::string format_seconds(uint64_t nanoseconds) {
  return fmt::format("{}.{:09}s", nanoseconds / std::nano::den, nanoseconds % std::nano::den);
}

std::string format_count(uint64_t count, std::string_view one, std::string_view many) {
  return fmt::format("{} {}", fmt::group_digits(count), count == 1 ? one : many);
}

}  // namespace stbpf
