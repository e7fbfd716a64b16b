#pragma once

// What the renderers need to say where and when an entry came from.

#include <array>
#include <vector>

#include "formats/decode/plan.h"
#include "formats/output/common/renderer.h"
#include "formats/output/common/time_text.h"

namespace stbpf {

// A source, ready to decode.
struct Origin {
  Plan plan;
  Symbolizer* symbolizer;  // null if the output shows only addresses
  ClockAnchor start;
  // Each is empty unless it tells the sources apart.
  std::string host;
  std::string trace;
};

// A loss has the time of the entry before it, if there was one.
inline bool has_time(const Entry& entry) {
  return entry.timed() && (entry.time != 0 || !entry.is_loss());
}

class Origins {
 public:
  Origins(std::span<const Source> sources, StackStyle style);

  const Origin& of(const Entry& entry) const { return origins_[entry.source]; }
  std::span<const Origin> all() const { return origins_; }
  StackStyle stack_style() const { return style_; }

  // Both need has_time(entry). The first takes TimeText::kSize bytes, and follows any steps of the
  // clock. The second does not, so that its differences are durations.
  char* put_time(char* to, const Entry& entry) { return time_.put(to, wall_time(entry)); }
  int64_t since_start(const Entry& entry) const {
    const int64_t steady = of(entry).start.steady_time(entry.time);
    return static_cast<int64_t>(static_cast<uint64_t>(steady) - first_start_);
  }

  // What describe(TextBuffer&) appends about the source, CPU, task and probe of an entry. It is
  // not called again while they keep recurring.
  template <typename Describe>
  const Literal& label(const Entry& entry, Describe describe) {
    // In one word: a key that was stored by parts would stall the wider loads that compare it.
    const uint64_t place = uint64_t{entry.cpu} << 32 | uint64_t{entry.source} << 16 |
                           entry.probe() | (entry.names_task() ? kNamed : kNameless);
    const uint32_t hash =
        (entry.task->tid + entry.cpu * 8191 + entry.probe() * 131071U) * 0x9e3779b1;
    Label& slot = labels_[hash >> (32 - kLabelBits)];
    if (slot.place != place || std::memcmp(&slot.task, entry.task, sizeof(Task)) != 0)
        [[unlikely]] {
      scratch_.clear();
      describe(scratch_);
      slot.task = *entry.task;
      slot.place = place;
      slot.text.assign(scratch_.view());
    }
    return slot.text;
  }

 private:
  static constexpr int kLabelBits = 12;
  // A place in use has one of these, so none equals that of an empty slot.
  static constexpr uint16_t kNamed = 0x1000;
  static constexpr uint16_t kNameless = 0x2000;

  static_assert(std::has_unique_object_representations_v<Task>);

  struct Label {
    Task task{};
    uint64_t place = 0;
    Literal text;
  };

  int64_t wall_time(const Entry& entry) const { return of(entry).start.wall_time(entry.time); }

  std::vector<Origin> origins_;
  StackStyle style_;
  int64_t first_start_ = INT64_MAX;
  TimeText time_;
  std::vector<Label> labels_;
  TextBuffer scratch_;
};

}  // namespace stbpf
