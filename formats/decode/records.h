#pragma once

// Views of the records that need no metadata. They last as long as the entry's bytes, and give
// integers in the host's byte order.

#include <algorithm>
#include <optional>
#include <string>

#include "formats/symbols/symbolizer.h"
#include "formats/wire/entry.h"

namespace stbpf {

// Whether some memory could not be read, or a string or stack was cut: STBPF_ENTRY_UNREADABLE and
// STBPF_ENTRY_CUT, or 0.
using Flaws = uint16_t;

inline Flaws flaws_of(const Entry& entry) {
  return entry.probe_and_flags & (STBPF_ENTRY_UNREADABLE | STBPF_ENTRY_CUT);
}

inline Flaws flaws_of_status(uint32_t status) {
  if (status == STBPF_STATUS_WHOLE) {
    return 0;
  }
  return status == STBPF_STATUS_CUT ? STBPF_ENTRY_CUT : STBPF_ENTRY_UNREADABLE;
}

// 64-bit words, as the writer left them.
struct Words {
  Bytes bytes;
  bool swapped = false;

  size_t size() const { return bytes.size() / sizeof(uint64_t); }
  bool empty() const { return bytes.empty(); }
  uint64_t operator[](size_t index) const {
    return load<uint64_t>(bytes.data() + index * sizeof(uint64_t), swapped);
  }
};

struct BytesRecord {
  Bytes bytes;
};

struct TextRecord {
  std::string_view text;
};

struct WordsRecord {
  uint32_t type = 0;
  Words words;  // signed
};

struct StackRecord {
  AddressSpace where;
  Words addresses;  // innermost first
  Flaws flaws = 0;

  // For Symbolizer::name().
  static bool is_return_address(size_t index) { return index != 0; }
};

struct RegsRecord {
  uint32_t machine = 0;  // as in ELF
  Words values;

  // "r15", "ip" and so on, or "regN" for a machine that stbpf does not know.
  std::string name(size_t index) const;
};

struct MemoryRecord {
  uint64_t address = 0;
  uint32_t size = 0;
  stbpf_space space = STBPF_SPACE_KERNEL;
  Bytes bytes;  // `size` of them, or none if they could not be read
  Flaws flaws = 0;

  // How many bytes exact output has, with zeros for those that could not be read.
  size_t shown_size() const { return std::min<size_t>(size, STBPF_ENTRY_MAX); }
};

struct SpanBeginRecord {
  std::string_view name;
};

struct SpanEndRecord {};

struct CounterRecord {
  std::string_view name;
  int64_t value = 0;
};

struct RawHeaderRecord {};

// Each is empty if the bytes do not fit the layout.
std::optional<WordsRecord> read_words(Bytes data, bool swapped);
std::optional<RegsRecord> read_regs(Bytes data, bool swapped);
std::optional<MemoryRecord> read_memory(Bytes data, bool swapped);
std::optional<CounterRecord> read_counter(Bytes data, bool swapped);
// Takes one stack off the front of `data`.
std::optional<StackRecord> take_stack(Bytes& data, bool swapped);

// The name of a span or a counter, whose writer may have left a NUL after it.
inline std::string_view read_name(Bytes data) {
  const std::string_view text = as_text(data);
  return text.substr(0, text.find('\0'));
}

inline std::string_view space_name(stbpf_space space) {
  return space == STBPF_SPACE_USER ? "user" : "kernel";
}

}  // namespace stbpf
