#pragma once

#include <set>

#include "formats/base/shortfalls.h"
#include "loader/mappings/side_band.h"

namespace stbpf {

// Notices when the trampoline of one of the run's fexit probes is replaced, on a kernel that then
// drops the calls that are in progress.
class TrampolineWatch {
 public:
  // Make it before the entries' buffers, which shrink to what is left of the lockable memory.
  TrampolineWatch();

  // Takes the trampolines by their numbers, once the probes are attached.
  void start(std::set<uint64_t> trampolines);

  // It is ready when there is something to read.
  int fd() const { return poller_.get(); }
  void read();
  void reopen_cpus(uint64_t since) { side_band_.reopen_cpus(since); }
  // Call it just before the probes are detached, which replaces their trampolines too.
  void finish();

  void add_notices(Shortfalls& shortfalls) const;

 private:
  std::set<uint64_t> trampolines_;
  Descriptor poller_;
  SideBand side_band_;
  uint64_t replaced_ = 0;
  bool has_gap_ = false;  // some replacements may have gone unseen
};

}  // namespace stbpf
