#pragma once

#include <algorithm>
#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace stbpf {

// Removes from `text` what comes before `separator`, or all of it, and returns that. The separator
// goes too.
inline std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view taken = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(taken.size() + 1, text.size()));
  return taken;
}

// Nothing unless all of `text` is a number that fits.
template <typename T>
std::optional<T> to_number(std::string_view text, int base = 10) {
  T number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number, base);
  return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

// Without the white space at either end.
std::string_view trimmed(std::string_view text);

// For ASCII letters only.
std::string lower_case(std::string_view text);

// The parts between separators. A separator at the end adds no empty part.
std::vector<std::string_view> split(std::string_view text, char separator);

}  // namespace stbpf
