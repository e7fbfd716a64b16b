#include "loader/capture/trampoline_watch.h"

#include <sys/epoll.h>

#include "formats/base/text.h"
#include "formats/base/units.h"
#include "loader/mappings/symbol_record.h"
#include "loader/system/kernel_time.h"

namespace stbpf {

TrampolineWatch::TrampolineWatch()
    : poller_(epoll_create1(EPOLL_CLOEXEC)),
      side_band_(SymbolRecord::wanted(), 64 * kKiB, poller_.get()) {
  side_band_.watch_all_tasks();
}

void TrampolineWatch::start(std::set<uint64_t> trampolines) {
  read();  // what our own attaching did
  trampolines_ = std::move(trampolines);
}

void TrampolineWatch::read() {
  constexpr std::string_view kPrefix = "bpf_trampoline_";
  const SideBand::Batch batch = side_band_.drain(kernel_time());
  has_gap_ |= batch.lost_since && !trampolines_.empty();
  for (const SideBand::Record& record : batch.records) {
    if (record.header.type != PERF_RECORD_KSYMBOL) {
      continue;
    }
    std::string_view name = SymbolRecord::name_in(record);
    if (SymbolRecord::of(record).is_new() && name.starts_with(kPrefix)) {
      name.remove_prefix(kPrefix.size());
      replaced_ += trampolines_.count(to_number<uint64_t>(take_until(name, '_')).value_or(0));
    }
  }
}

void TrampolineWatch::finish() {
  read();
  trampolines_.clear();
}

void TrampolineWatch::add_notices(Shortfalls& shortfalls) const {
  const std::string cause =
      replaced_ != 0 ? "another tool attached to or left a function that has an fexit probe, " +
                           format_count(replaced_, "time", "times")
                     : "for a time, stbpf could not see whether another tool attached to or left a "
                       "function that has an fexit probe";
  shortfalls.add(
      {"dropped_returns", std::max<uint64_t>(replaced_, has_gap_ ? 1 : 0),
       cause + ". This kernel does not show the returns of the calls that were then in progress",
       true});
}

}  // namespace stbpf
