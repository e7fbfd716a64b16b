#include "loader/load/thread_visits.h"

#include <bpf/bpf.h>
#include <sys/timerfd.h>

#include <algorithm>
#include <array>

#include "loader/load/iterators.h"
#include "loader/system/kernel_time.h"
#include "loader/system/rights.h"

namespace stbpf {
namespace {

// In the order that they run.
constexpr std::array<std::string_view, 2> kPasses{"stbpf_visit_memory", "stbpf_visit_threads"};

constexpr uint64_t kSecond = 1'000'000'000;
constexpr uint64_t kWatchInterval = kSecond / 4;
// A visit goes through every thread of the machine. Where they are many, visits come less often.
constexpr uint64_t kRestPerWork = 50;

}  // namespace

bool is_visit(std::string_view function) {
  return std::ranges::count(kPasses, function) != 0;
}

void disable_visits(const LoadedObject& object) {
  for (const std::string_view name : kPasses) {
    if (bpf_program* pass = object.program(name)) {
      bpf_program__set_autoload(pass, false);
    }
  }
}

ThreadVisits::ThreadVisits(const std::deque<LoadedObject>& objects) {
  for (const LoadedObject& object : objects) {
    Visitor visitor;
    for (const std::string_view name : kPasses) {
      const bpf_program* pass = object.program(name);
      if (pass != nullptr && bpf_program__autoload(pass) &&
          !visitor.passes.emplace_back(bpf_program__attach_iter(pass, nullptr))) {
        throw kernel_error("cannot visit threads for " + object.name());
      }
    }
    if (visitor.passes.empty()) {
      continue;
    }
    const bpf_map* map = bpf_object__find_map_by_name(object.get(), "stbpf_visits");
    if (map == nullptr || bpf_map__key_size(map) != sizeof(uint32_t) ||
        bpf_map__type(map) != BPF_MAP_TYPE_ARRAY ||
        bpf_map__value_size(map) != sizeof(stbpf_visit)) {
      throw Error(object.name() + " visits threads, but not as this stbpf's header does",
                  "Include <stbpf/visits.bpf.h>, and compile with `stbpf build`.");
    }
    visitor.map = bpf_map__fd(map);
    visitors_.push_back(std::move(visitor));
  }
}

void ThreadVisits::visit(stbpf_moment moment) {
  for (Visitor& visitor : visitors_) {
    if ((visitor.wanted & moment) == 0) {
      continue;
    }
    const uint32_t first = 0;
    stbpf_visit state{moment, 0};
    bpf_map_update_elem(visitor.map, &first, &state, BPF_ANY);
    for (const Libbpf<bpf_link>& pass : visitor.passes) {
      run_iterator(pass.get(), "visit the targets' threads");
    }
    bpf_map_lookup_elem(visitor.map, &first, &state);
    visitor.wanted = state.wanted;
  }
}

void ThreadVisits::start(EventLoop& loop, bool is_watched) {
  visit(STBPF_VISIT_START);
  const auto watches = [](const Visitor& each) { return (each.wanted & STBPF_VISIT_WATCH) != 0; };
  if (!is_watched || std::ranges::none_of(visitors_, watches)) {
    return;
  }
  timer_ = Descriptor(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC));
  if (timer_.get() < 0) {
    throw kernel_error("cannot make a timer");
  }
  schedule_watch(kWatchInterval);
  loop.watch(timer_.get(), [this] {
    const uint64_t began = kernel_time();
    visit(STBPF_VISIT_WATCH);
    schedule_watch(std::clamp((kernel_time() - began) * kRestPerWork, kWatchInterval, 5 * kSecond));
  });
}

// Setting the timer also takes back its last expiry.
void ThreadVisits::schedule_watch(uint64_t delay) const {
  const itimerspec once{{},
                        {static_cast<time_t>(delay / kSecond), static_cast<long>(delay % kSecond)}};
  timerfd_settime(timer_.get(), 0, &once, nullptr);
}

void ThreadVisits::end() {
  visit(STBPF_VISIT_END);
  for (Visitor& visitor : visitors_) {
    visitor.wanted = 0;
  }
}

}  // namespace stbpf
