#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "formats/base/file.h"
#include "formats/base/shortfalls.h"
#include "formats/decode/source.h"
#include "formats/wire/entry.h"

namespace stbpf {

class PieceWriter;

enum class Format : uint8_t {
  text,
  json,
  xml,
  ctf,
  chrome,
  folded,
  flamegraph,
  pprof,
  csv,
  parquet
};
enum class StackStyle : uint8_t { full, brief, addresses };

// A terminal that a person reads. Text is laid out for it, and need not keep its usual form.
struct Screen {
  size_t columns = 100;
  bool colour = false;
  bool keeps_field_order = false;  // the reader chose it; otherwise long fields go last
  // How many seconds local time is ahead of UTC, at so many seconds since 1970. Null for UTC.
  int64_t (*utc_offset)(int64_t seconds) = nullptr;
  std::string how_to_see_more{};  // follows a count of the rows that were left out
};

struct RenderOptions {
  Format format = Format::text;
  bool annotate = false;
  StackStyle stack_style = StackStyle::full;
  std::string weight{};                // the field that weighs each stack; empty for the default
  std::optional<Screen> screen{};      // if the output goes to one
  std::optional<uint64_t> top{};       // how many rows of each table were asked for
  std::optional<uint64_t> interval{};  // nanoseconds between the summaries of a live run
  std::string writing_host{};          // tells this machine's unfinished files from those of others
  size_t threads = 1;                  // how many may merge and make text, JSON or XML
};

// What a renderer has to tell once it has finished.
struct RenderNotes {
  std::vector<LossOffset> loss_offsets;  // losses at one offset are summed
  uint64_t unlisted_losses = 0;          // entries lost after loss_offsets reached its limit
  uint64_t undecoded_records = 0;        // with an unknown tag, or bytes that do not fit their tag
  std::vector<Notice> notices;           // such as what the format had to leave out
};

class Renderer {
 public:
  virtual ~Renderer() = default;

  // Each entry's `source` is an index into the sources that the renderer was made with.
  virtual void write(std::span<const Entry> entries) = 0;
  // Writes the next entries of `stream`, and returns false at its end. Other threads may still be
  // reading what it has cut from the stream, until the renderer is finished or destroyed.
  virtual bool write_from(EntryStream& stream) {
    const std::span<const Entry> entries = stream.next();
    if (!entries.empty()) {
      write(entries);
    }
    return !entries.empty();
  }
  // No entry is waiting: let readers see what has been written, if the format allows it.
  virtual void flush() = 0;
  virtual RenderNotes finish() = 0;
  // Null unless its files appear a piece at a time.
  virtual PieceWriter* pieces() { return nullptr; }
};

// Writes the files of a raw dump into `directory`, which exists.
std::unique_ptr<Renderer> make_raw_renderer(const Source& source, const Path& directory);

}  // namespace stbpf
