#include "formats/base/text_buffer.h"

#include <algorithm>

namespace stbpf {

void TextBuffer::grow(size_t more) {
  const std::string_view held = view();
  const size_t capacity = std::max<size_t>(2 * (held.size() + more), 1024);
  auto bytes = std::make_unique_for_overwrite<char[]>(capacity + kTextSlack);
  cursor_ = std::copy(held.begin(), held.end(), bytes.get());
  limit_ = bytes.get() + capacity;
  bytes_ = std::move(bytes);
}

}  // namespace stbpf
