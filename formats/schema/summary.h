#pragma once

// A summary is a map that the loader read. It is written as records with the summary's tag, in
// entries of STBPF_PROBE_SUMMARY: a start, the rows in the order to show them, and an end. They
// may be spread over any number of entries, but those of two summaries are not interleaved.
//
// Each record begins with a SummaryHeader. In a row, a struct record follows it: the key, the
// value straight after it, and then a stack record for each stack in them.

#include "formats/schema/schema.h"

namespace stbpf {

enum class SummaryPart : uint8_t { start = 1, row = 2, end = 3 };

inline std::string_view summary_part_name(SummaryPart part) {
  if (part == SummaryPart::row) {
    return "row";
  }
  return part == SummaryPart::start ? "start" : "end";
}

struct SummaryHeader {
  SummaryPart part = SummaryPart::row;
  uint8_t is_change = 0;  // the rows count only what is new since the summary was last written
  uint8_t reserved[6] = {};
};

// Follows the header in a start record.
struct SummaryStart {
  uint64_t rows = 0;
  uint64_t dropped = 0;  // updates that found the map full
};

struct SummaryColumn {
  std::string name;  // heads the column, unless the type is a struct, whose fields do
  TypeId type = kNoType;
};

// Adds a summary whose row type has the fields `key` and `value`, in that order. A map with one
// row has no key: pass kNoType. Returns the tag.
uint16_t add_summary_event(Schema& schema, std::string name, const SummaryColumn& key,
                           const SummaryColumn& value);

}  // namespace stbpf
