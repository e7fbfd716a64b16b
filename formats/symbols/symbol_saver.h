#pragma once

#include <memory>

#include "formats/symbols/mapping_history.h"
#include "formats/symbols/symbol_options.h"
#include "formats/symbols/symbolizer.h"

namespace stbpf {

// Saves with a trace what it takes to name its addresses anywhere. One saver serves a whole
// capture, a directory at a time (the trace, a rotated piece or a snapshot), from one thread at a
// time. Each directory opens alone. A call that writes may throw the Error of a failed write.
class SymbolSaver {
 public:
  // `history` outlives the saver. Throws an Error if one of the options' paths does not exist.
  SymbolSaver(const MappingHistory& history, const SymbolOptions& options);
  ~SymbolSaver();

  // Starts on `directory`, which exists.
  void begin(const Path& directory);
  // After begin(), for a directory that must survive a kill: also logs the mappings of all times
  // from `since` (CLOCK_MONOTONIC, or 0).
  void log_mappings(uint64_t since);

  // The directory holds this address. The arguments are those that Symbolizer::name() will get.
  // A repeat costs a few nanoseconds.
  void note(const AddressSpace& where, uint64_t address, bool is_return_address);

  // Writes out new mappings; call it before writing packets. With none, it makes no system call.
  void flush();
  // The bytes in this directory's files so far.
  uint64_t size() const;

  // Names what was noted, and removes the log of mappings.
  void finish();

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace stbpf
