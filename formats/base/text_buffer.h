#pragma once

#include <cstring>
#include <memory>
#include <string>
#include <string_view>

namespace stbpf {

// Copies of a fixed size are much the fastest, so the functions that put text at a pointer may
// write this far past the end that they return.
inline constexpr size_t kTextSlack = 32;

// Text that is written many times.
class Literal {
 public:
  Literal() : Literal(std::string_view()) {}
  explicit Literal(std::string_view text) { assign(text); }

  void assign(std::string_view text) {
    padded_.assign(text).append(kTextSlack, '\0');
    size_ = text.size();
  }

  size_t size() const { return size_; }
  std::string_view view() const { return {padded_.data(), size_}; }

  char* put(char* to) const {
    const char* from = padded_.data();
    const size_t size = size_;
    size_t done = 0;
    do {
      std::memcpy(to + done, from + done, kTextSlack);
      done += kTextSlack;
    } while (done < size);
    return to + size;
  }

 private:
  std::string padded_;
  size_t size_ = 0;
};

// Reads and writes nothing beyond `text`, and makes no call for a short one.
[[gnu::always_inline]] inline char* put_text(char* to, std::string_view text) {
  const char* from = text.data();
  const size_t size = text.size();
  const auto put_ends = [&]<size_t kPiece>() {
    std::memcpy(to, from, kPiece);
    std::memcpy(to + size - kPiece, from + size - kPiece, kPiece);
  };
  if (size > 32) {
    std::memcpy(to, from, size);
  } else if (size >= 16) {
    put_ends.operator()<16>();
  } else if (size >= 8) {
    put_ends.operator()<8>();
  } else if (size >= 4) {
    put_ends.operator()<4>();
  } else if (size > 0) {
    to[size / 2] = from[size / 2];
    put_ends.operator()<1>();
  }
  return to + size;
}

// Text under construction. It grows as needed and keeps its memory when cleared.
class TextBuffer {
 public:
  TextBuffer() { grow(0); }

  // Room for `size` bytes and kTextSlack more. Write some, then pass their end to commit().
  char* reserve(size_t size) {
    if (static_cast<size_t>(limit_ - cursor_) < size) [[unlikely]] {
      grow(size);
    }
    return cursor_;
  }
  void commit(char* end) { cursor_ = end; }

  void append(char letter) {
    char* to = reserve(1);
    *to = letter;
    cursor_ = to + 1;
  }
  [[gnu::always_inline]] void append(std::string_view text) {
    cursor_ = put_text(reserve(text.size()), text);
  }
  void append(const Literal& text) { cursor_ = text.put(reserve(text.size())); }
  void append(size_t count, char letter) {
    cursor_ = static_cast<char*>(std::memset(reserve(count), letter, count)) + count;
  }

  size_t size() const { return cursor_ - bytes_.get(); }
  bool empty() const { return size() == 0; }
  // Valid until more is added.
  std::string_view view() const { return {bytes_.get(), size()}; }
  void truncate(size_t size) { cursor_ = bytes_.get() + size; }
  void clear() { truncate(0); }

 private:
  void grow(size_t more);

  std::unique_ptr<char[]> bytes_;
  char* cursor_ = nullptr;
  char* limit_ = nullptr;
};

}  // namespace stbpf
