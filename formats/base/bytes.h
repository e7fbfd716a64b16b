#pragma once

#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>
#include <type_traits>

namespace stbpf {

using Bytes = std::span<const uint8_t>;

inline std::string_view as_text(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

inline Bytes as_bytes(std::string_view text) {
  return {reinterpret_cast<const uint8_t*>(text.data()), text.size()};
}

template <typename T>
Bytes bytes_of(const T& value) {
  static_assert(std::is_trivially_copyable_v<T>);
  return {reinterpret_cast<const uint8_t*>(&value), sizeof value};
}

// A fixed-width C string, which has no NUL when it is full.
inline std::string_view up_to_nul(const char* text, size_t capacity) {
  return {text, strnlen(text, capacity)};
}

template <typename T>
constexpr T swap_bytes(T value) {
  static_assert(std::is_integral_v<T> && sizeof(T) <= 8);
  if constexpr (sizeof(T) == 2) {
    return static_cast<T>(__builtin_bswap16(value));
  } else if constexpr (sizeof(T) == 4) {
    return static_cast<T>(__builtin_bswap32(value));
  } else if constexpr (sizeof(T) == 8) {
    return static_cast<T>(__builtin_bswap64(value));
  } else {
    return value;
  }
}

// Reads a value that need not be aligned. The caller has checked that it is all there.
template <typename T>
T load(const uint8_t* from) {
  static_assert(std::is_trivially_copyable_v<T>);
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

// The same for an integer that may be in the other byte order.
template <typename T>
T load(const uint8_t* from, bool swapped) {
  const T value = load<T>(from);
  return swapped ? swap_bytes(value) : value;
}

}  // namespace stbpf
