#include "formats/exports/span_track.h"

#include <algorithm>

namespace stbpf {
namespace {

// The step past the end keeps them apart in viewers that add floating-point microseconds.
int64_t clear_of(const Span& span, int64_t start) {
  return start - span.start < span.end - start ? span.start : span.end + 1;
}

}  // namespace

Span SpanTrack::fit(Span span) {
  if (!over_.empty()) {
    span.end = std::max(span.end, over_.back().end);
  }
  int64_t first_inside = INT64_MAX;
  while (!over_.empty() && span.start < over_.back().end) {
    if (span.start > over_.back().start) {
      span.start = std::min(clear_of(over_.back(), span.start), first_inside);
    }
    if (span.start <= over_.back().start) {
      first_inside = over_.back().start;
      over_.pop_back();
    }
  }
  span.end = std::max(span.end, span.start);
  for (auto open = open_.rbegin(); open != open_.rend() && open->start > span.start; ++open) {
    if (open->start < span.end) {
      open->start = clear_of(span, open->start);
    }
  }
  if (over_.size() == 2 * kRemembered) {
    over_.erase(over_.begin(), over_.begin() + kRemembered);
  }
  over_.push_back(span);
  return span;
}

void SpanTrack::begin(int64_t time, std::string_view note) {
  if (open_.size() == kDepthMax) {
    ++too_deep_;
    return;
  }
  // Clocks differ slightly between CPUs, and the thread may have moved.
  time = std::max(
      {time, over_.empty() ? time : over_.back().end, open_.empty() ? time : open_.back().start});
  open_.push_back({time, notes_.size()});
  notes_.append(note);
}

bool SpanTrack::skip_end() {
  if (too_deep_ == 0) {
    return open_.empty();
  }
  --too_deep_;
  return true;
}

Span SpanTrack::end(int64_t time) {
  const Open open = open_.back();
  open_.pop_back();
  notes_.resize(open.note);
  return fit({open.start, time});
}

}  // namespace stbpf
