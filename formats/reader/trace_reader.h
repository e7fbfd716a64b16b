#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "formats/query/filter.h"
#include "formats/read/catalog.h"
#include "formats/symbols/symbol_options.h"

namespace stbpf {

class SymbolSaver;
struct LossPeriod;

// The name of the notice that a capture is an extract. It only informs.
inline constexpr const char* kExtractNotice = "extract";

// Reads traces as entries in order, in little memory however large they are.
//
// A path is a trace, a directory of rotated pieces or of snapshots, one of those, a single
// packet file, or an archive that holds traces. Paths of one capture are read as one, with no entry
// twice, and several captures are merged by time of day. Each entry's `source` is the index of its
// capture.
//
// Damage is no error: every intact entry is still given, and problems() says what was wrong.
class TraceReader final : public EntryStream {
 public:
  // Throws an Error if a path holds no trace, or one in a newer format.
  explicit TraceReader(const std::vector<Path>& paths, const SymbolOptions& symbols = {},
                       const ArchiveOptions& archives = {});
  ~TraceReader() override;

  std::span<const StoredCapture> captures() const;
  // The schema, symbols and clock of each capture, as a renderer takes them.
  std::span<const Source> sources() const;
  // When the earliest capture began, in nanoseconds since 1970.
  int64_t start() const;

  // False for a tag that an extract's filters ruled out.
  bool may_hold(size_t capture, uint16_t tag) const;
  // What saves some of a capture's names again, for an extract.
  std::unique_ptr<SymbolSaver> symbol_saver(size_t capture) const;
  // For an extract too: when the entries of a gap that next() gave were lost. Ask once for each.
  LossPeriod take_loss_period(const Entry& gap);

  // Call these before next(). Throws an Error for a filter on what the traces do not hold.
  void set_filter(const Filter& filter);
  void on_progress(ProgressHandler handler);

  std::span<const Entry> next() override;
  // It cuts only when one capture is being read, and not an extract or a raw trace.
  std::unique_ptr<EntryStream> cut() override;
  // From now on, next() gives the entries of these pieces of one capture, as if nothing else had
  // been named. Call it before the first next(), and again whenever that has come to an end.
  void read_only(size_t capture, std::span<const Piece> pieces);

  // These are complete once next() has come to the end, and so has each stream from cut().
  Tally tally() const;
  Shortfalls shortfalls() const;
  Shortfalls shortfalls(size_t capture) const;
  // A sentence for each thing that is damaged, missing or unfinished.
  std::vector<std::string> problems() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// What a capture had failed to see by the end of these pieces of it.
Shortfalls shortfalls_of(std::span<const Piece> pieces);

}  // namespace stbpf
