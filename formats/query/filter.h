#pragma once

#include <bitset>
#include <optional>
#include <string>
#include <vector>

#include "formats/read/selector.h"
#include "formats/store/metadata.h"

namespace stbpf {

// Which entries to read. An empty list allows all. Losses stay, unless they cannot be of
// entries that the filter allows.
struct Filter {
  std::optional<int64_t> since{};  // nanoseconds since 1970; both ends are included
  std::optional<int64_t> until{};
  std::vector<uint32_t> cpus{};
  std::vector<uint32_t> pids{};
  std::vector<std::string> probes{};  // see probes_named()
  // Like the first two, but as ClockAnchor::steady_time() counts: for a duration from the start.
  std::optional<int64_t> steady_since{};
  std::optional<int64_t> steady_until{};
  std::vector<uint32_t> tids{};
  // A summary adds up many entries, so a filter on anything but probes leaves it out. With this,
  // every summary is kept instead, for a QuestionStage to narrow.
  bool keeps_summaries = false;

  bool has_times() const { return since || until || steady_since || steady_until; }
  bool is_only_on_probes() const {
    return !has_times() && cpus.empty() && pids.empty() && tids.empty();
  }
  bool empty() const { return is_only_on_probes() && probes.empty(); }
};

// The ids of the probes that `name` stands for: a probe, its section, a program, or PROGRAM.PROBE.
// It may be a pattern.
std::vector<uint16_t> probes_named(const Schema& schema, std::string_view name);

// A filter in the terms of one capture, which may be stored or live.
class Selection final : public Selector {
 public:
  Selection(const Filter& filter, const Metadata& metadata);

  std::span<const Entry> process(std::span<const Entry> entries) override;
  bool wants(const PacketHeader& header) const override;
  bool ends_at(const PacketHeader& header) const override;
  std::unique_ptr<Selector> for_another_thread() const override {
    return std::make_unique<Selection>(*this);
  }

 private:
  // Both ends are included. A time of day may come before the boot, hence the width.
  struct Range {
    __int128 first;
    __int128 last;

    bool holds(__int128 value) const { return value >= first && value <= last; }
  };

  static Range range_of(std::optional<int64_t> since, std::optional<int64_t> until);
  Range monotonic_hull() const;
  bool wants(const Entry& entry) const;

  ClockAnchor clock_;
  bool by_time_;
  bool is_extract_;  // whose packets mix CPUs and losses with entries
  Range wall_;
  Range steady_;
  Range hull_;                  // CLOCK_MONOTONIC: no entry outside it is wanted
  std::vector<uint32_t> cpus_;  // sorted
  std::vector<uint32_t> pids_;
  std::vector<uint32_t> tids_;
  bool keeps_summaries_;  // all of them, so the end of the range is not the end of the search
  std::bitset<STBPF_PROBE_MASK + 1> probes_;
  std::vector<Entry> picked_;
};

// Whether parse_moment() takes it for a time of day, and not for a duration.
bool is_time_of_day(std::string_view text);

// A duration after `start`, or a time in RFC 3339, in nanoseconds since 1970. Throws UsageError.
int64_t parse_moment(std::string_view text, int64_t start);

}  // namespace stbpf
