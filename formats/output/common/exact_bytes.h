#pragma once

// What text and raw output share: both give exactly the bytes that a program sent.

#include <map>

#include "formats/base/output.h"
#include "formats/base/text_buffer.h"
#include "formats/decode/struct_plan.h"
#include "formats/output/common/renderer.h"

namespace stbpf {

// Whether the entry is one record of bytes, not empty, from a writer with this byte order.
inline bool is_lone_bytes(const Entry& entry) {
  constexpr size_t kHeader = sizeof(stbpf_record_header);
  if (entry.size <= kHeader || entry.swapped) {
    return false;
  }
  const stbpf_record_header lone{STBPF_TAG_BYTES, static_cast<uint16_t>(entry.size - kHeader)};
  return std::memcmp(entry.data, &lone, kHeader) == 0;
}

// The path of bulk data. Copies entries from the front while they are is_lone_bytes() and, if `cpu`
// is given, from that CPU. Returns how many. It writes to an Output or a TextBuffer.
template <typename To>
size_t copy_lone_bytes(To& output, std::span<const Entry> entries,
                       std::optional<uint32_t> cpu = {});

// An integer in the byte order of the entry's writer.
template <typename T>
void append_as_written(TextBuffer& out, T value, bool swapped) {
  const T written = swapped ? swap_bytes(value) : value;
  out.append(as_text(bytes_of(written)));
}

// A u32 type, a u32 count and the words.
void append_binary_words(TextBuffer& out, const WordsRecord& record);

// Where entries are missing from output that cannot say so.
class LossOffsets {
 public:
  static constexpr size_t kListedMax = 10'000;

  void add(uint32_t cpu, uint64_t offset, uint64_t count);
  void report(RenderNotes& notes) const;

 private:
  std::map<std::pair<uint32_t, uint64_t>, uint64_t> counts_;
  uint64_t unlisted_ = 0;
};

}  // namespace stbpf
