#include "formats/output/common/exact_bytes.h"

namespace stbpf {

template <typename To>
size_t copy_lone_bytes(To& output, std::span<const Entry> entries, std::optional<uint32_t> cpu) {
  // Asking for room seldom keeps the cursor in a register.
  constexpr size_t kStride = 4096;
  constexpr size_t kRoom = kStride + UINT16_MAX;
  const uint32_t cpu_mask = cpu ? UINT32_MAX : 0;
  const uint32_t wanted_cpu = cpu.value_or(0);
  char* to = output.reserve(kRoom);
  const char* stride_end = to + kStride;
  size_t count = 0;
  for (const Entry& entry : entries) {
    if (!is_lone_bytes(entry) || (entry.cpu & cpu_mask) != wanted_cpu) {
      break;
    }
    to = put_text(to, as_text(Bytes(entry.data, entry.size).subspan(sizeof(stbpf_record_header))));
    ++count;
    if (to > stride_end) [[unlikely]] {
      output.commit(to);
      to = output.reserve(kRoom);
      stride_end = to + kStride;
    }
  }
  output.commit(to);
  return count;
}

template size_t copy_lone_bytes(Output&, std::span<const Entry>, std::optional<uint32_t>);
template size_t copy_lone_bytes(TextBuffer&, std::span<const Entry>, std::optional<uint32_t>);

void append_binary_words(TextBuffer& out, const WordsRecord& record) {
  append_as_written<uint32_t>(out, record.type, record.words.swapped);
  append_as_written<uint32_t>(out, record.words.size(), record.words.swapped);
  out.append(as_text(record.words.bytes));
}

void LossOffsets::add(uint32_t cpu, uint64_t offset, uint64_t count) {
  if (counts_.size() < kListedMax || counts_.contains({cpu, offset})) {
    counts_[{cpu, offset}] += count;
  } else {
    unlisted_ += count;
  }
}

void LossOffsets::report(RenderNotes& notes) const {
  for (const auto& [place, count] : counts_) {
    notes.loss_offsets.push_back({place.first, place.second, count});
  }
  notes.unlisted_losses = unlisted_;
}

}  // namespace stbpf
