#pragma once

#include "formats/base/text_buffer.h"
#include "formats/output/common/stream_renderers.h"

namespace stbpf {

// Text on its way to a file or a pipe, which get it exactly, or to a terminal, which gets what it
// would act on escaped.
class TextStream {
 public:
  explicit TextStream(Output output)
      : output_(std::move(output)), is_terminal_(output_.is_terminal()) {}

  bool is_terminal() const { return is_terminal_; }
  // Append to this, and call settle() now and then.
  TextBuffer& text() { return text_; }
  void settle() {
    if (text_.size() >= kHandOverSize) {
      hand_over();
    }
  }

  // How many bytes there have been, before any escaping.
  uint64_t offset() const { return handed_over_ + text_.size(); }
  // Ends the current line, unless it is empty.
  void start_line() {
    if (offset() == part_start_) [[unlikely]] {
      part_needs_new_line_ = true;
    } else if ((text_.empty() ? last_ : text_.view().back()) != '\n') {
      text_.append('\n');
    }
  }

  // As in PartRenderer, for output that is not a terminal.
  void begin_part() {
    part_start_ = offset();
    part_needs_new_line_ = false;
  }
  bool part_needs_new_line() const { return part_needs_new_line_; }
  void append_part(std::string_view text, bool needs_new_line);

  // As copy_lone_bytes(), for output that is not a terminal.
  size_t copy_bytes(std::span<const Entry> entries);

  // Whole lines that are known to be safe, and may have colours.
  void append_unescaped(std::string_view lines);

  void flush();
  void finish();

 private:
  static constexpr uint64_t kNoPart = UINT64_MAX;

  void hand_over();

  Output output_;
  bool is_terminal_;
  TextBuffer text_;
  uint64_t handed_over_ = 0;
  uint64_t part_start_ = kNoPart;
  bool part_needs_new_line_ = false;
  char last_ = '\n';     // that was handed over
  std::string partial_;  // the start of a character, kept from the terminal until the rest comes
};

}  // namespace stbpf
