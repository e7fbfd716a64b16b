#include "formats/output/text/text_stream.h"

#include <bit>

#include "formats/base/printable.h"
#include "formats/output/common/exact_bytes.h"

namespace stbpf {
namespace {

// How many bytes at the end of `text` begin a UTF-8 character that goes on past it.
size_t count_partial(std::string_view text) {
  for (size_t count = 1; count <= 3 && count <= text.size(); ++count) {
    const size_t ones = std::countl_one(static_cast<uint8_t>(text[text.size() - count]));
    if (ones != 1) {
      return ones > count && ones <= 4 ? count : 0;
    }
  }
  return 0;
}

}  // namespace

size_t TextStream::copy_bytes(std::span<const Entry> entries) {
  // The output of a part has no buffer.
  if (part_start_ != kNoPart) {
    return copy_lone_bytes(text_, entries);
  }
  hand_over();
  const size_t count = copy_lone_bytes(output_, entries);
  if (count != 0) {
    const Entry& last = entries[count - 1];
    last_ = static_cast<char>(last.data[last.size - 1]);
    handed_over_ = output_.offset();
  }
  return count;
}

void TextStream::hand_over() {
  if (text_.empty()) {
    return;
  }
  last_ = text_.view().back();
  handed_over_ += text_.size();
  if (is_terminal_) {
    partial_ += text_.view();
    const size_t whole = partial_.size() - count_partial(partial_);
    output_.append(printable(std::string_view(partial_).substr(0, whole)));
    partial_.erase(0, whole);
  } else {
    output_.append(text_.view());
  }
  text_.clear();
}

void TextStream::append_unescaped(std::string_view lines) {
  hand_over();
  output_.append(lines);
  handed_over_ += lines.size();
  last_ = '\n';
}

void TextStream::append_part(std::string_view text, bool needs_new_line) {
  if (needs_new_line) {
    start_line();
  }
  hand_over();
  output_.append_directly(text);
  handed_over_ += text.size();
  last_ = text.empty() ? last_ : text.back();
}

void TextStream::flush() {
  hand_over();
  output_.flush();
}

void TextStream::finish() {
  hand_over();
  output_.append(printable(partial_));
  output_.finish();
}

}  // namespace stbpf
