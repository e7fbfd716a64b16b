#include "loader/mappings/side_band.h"

#include <fcntl.h>
#include <linux/limits.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <bit>

#include "formats/base/error.h"
#include "formats/base/units.h"
#include "loader/system/cpus.h"
#include "loader/system/rights.h"

namespace stbpf {
namespace {

constexpr size_t kLargestRecord = PATH_MAX + 256;
constexpr size_t kAllRings = 8 * kMiB;
// Each wake-up interrupts a target. The records of any exec take just more than this.
constexpr uint32_t kWatermark = 200;

void note_loss(SideBand::Batch& batch, uint64_t since) {
  batch.lost_since = std::min(batch.lost_since.value_or(since), since);
}

}  // namespace

SideBand::SideBand(perf_event_attr wanted, size_t ring_size, int poller)
    : attributes_(wanted),
      ring_size_(std::clamp(std::bit_floor(kAllRings / online_cpus().size()), least_ring_size(),
                            ring_size)),
      poller_(poller) {
  attributes_.type = PERF_TYPE_SOFTWARE;
  attributes_.config = PERF_COUNT_SW_DUMMY;
  attributes_.exclude_kernel = 1;
  attributes_.sample_type = PERF_SAMPLE_TIME;
  attributes_.sample_id_all = 1;
  attributes_.use_clockid = 1;
  attributes_.clockid = CLOCK_MONOTONIC;
  attributes_.watermark = 1;
  attributes_.wakeup_watermark = kWatermark;
}

bool SideBand::add_ring(uint32_t cpu, Descriptor event, size_t size) {
  PerfRing ring;
  for (; !ring && size >= least_ring_size(); size /= 2) {
    ring = PerfRing(Descriptor(fcntl(event.get(), F_DUPFD_CLOEXEC, 0)), size);
  }
  if (!ring) {
    if (last_drain_ != 0) {
      return false;
    }
    throw system_error("cannot map a buffer in which to follow changes to code", errno,
                       errno == EPERM ? "Raise `ulimit -l`, or give stbpf CAP_IPC_LOCK." : "");
  }
  epoll_event readable{.events = EPOLLIN, .data = {}};
  epoll_ctl(poller_, EPOLL_CTL_ADD, ring.fd(), &readable);
  cpus_[cpu] = {std::move(ring)};
  return true;
}

bool SideBand::open_online_cpus() {
  return std::ranges::all_of(online_cpus(), [this](uint32_t cpu) {
    Descriptor event = open_perf_event(attributes_, cgroup_.get(), static_cast<int>(cpu),
                                       cgroup_ ? PERF_FLAG_PID_CGROUP : 0);
    if (!event) {
      return errno == ENODEV;  // it has just gone offline
    }
    const auto known = cpus_.find(cpu);
    if (known == cpus_.end()) {
      return add_ring(cpu, std::move(event), ring_size_);
    }
    auto& [ring, replacement] = known->second;
    if (ioctl(event.get(), PERF_EVENT_IOC_SET_OUTPUT, ring.fd()) != 0) {
      return false;
    }
    ioctl(ring.fd(), PERF_EVENT_IOC_DISABLE, 0);
    replacement = std::move(event);
    return true;
  });
}

void SideBand::watch_all_tasks() {
  if (!open_online_cpus()) {
    throw kernel_error("cannot follow what code is loaded, to name addresses");
  }
}

bool SideBand::watch_cgroup(const Path& directory) {
  Descriptor cgroup(open(directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!cgroup) {
    return false;
  }
  cgroup_ = std::move(cgroup);
  lacks_cpu_ = !open_online_cpus();
  return !lacks_cpu_;
}

// The rings belong to idle events on this process. Those of a target would hang up when it ends.
// A thread's event can be opened for a CPU that is offline, and outlives its going offline.
bool SideBand::prepare_for_threads() {
  perf_event_attr idle = attributes_;
  idle.disabled = 1;
  const std::vector<uint32_t> online = online_cpus();
  for (uint32_t cpu = 0, limit = cpu_limit(); cpu < limit; ++cpu) {
    // A CPU that is offline will probably stay so.
    const size_t size = std::ranges::binary_search(online, cpu) ? ring_size_ : least_ring_size();
    Descriptor event = open_perf_event(idle, getpid(), static_cast<int>(cpu));
    if (!event || !add_ring(cpu, std::move(event), size)) {
      return false;
    }
  }
  attributes_.inherit = 1;
  return true;
}

bool SideBand::watch_thread(pid_t tid) {
  for (const auto& [number, cpu] : cpus_) {
    Descriptor event = open_perf_event(attributes_, tid, static_cast<int>(number));
    if (!event || ioctl(event.get(), PERF_EVENT_IOC_SET_OUTPUT, cpu.ring.fd()) != 0) {
      return errno == ESRCH;
    }
    thread_events_.push_back(std::move(event));
  }
  return true;
}

void SideBand::reopen_cpus(uint64_t since) {
  if (attributes_.inherit == 0) {
    deaf_since_ = std::min(deaf_since_.value_or(since), since);
    lacks_cpu_ = !open_online_cpus();
  }
}

// The kernel reports a loss only ahead of a later record, which may never come. So a ring that was
// too full for the largest record is taken to have dropped one.
void SideBand::read_ring(PerfRing& ring, uint64_t now, Batch& batch) {
  const uint64_t full = ring.tail() + ring.size() - kLargestRecord;
  uint64_t position = ring.tail();
  ring.drain([&](const perf_event_header& header, Bytes record) {
    const auto time = load<uint64_t>(record.last(sizeof(uint64_t)).data());
    waiting_.push_back({time, header, std::string(as_text(record.subspan(sizeof header)))});
    position += header.size;
    if (position > full) {
      note_loss(batch, time);
    }
  });
  if (ring.head() > full) {
    note_loss(batch, now);
  }
}

SideBand::Batch SideBand::drain(uint64_t now) {
  Batch batch;
  if (lacks_cpu_) {
    // Something is missed for as long as this lasts, so each drain tries again and says so.
    reopen_cpus(last_drain_);
  }
  batch.lost_since = std::exchange(deaf_since_, std::nullopt);
  for (auto& [number, cpu] : cpus_) {
    if (cpu.ring.head() != cpu.ring.tail()) {
      read_ring(cpu.ring, now, batch);
    }
  }
  last_drain_ = now;
  std::ranges::stable_sort(waiting_, {}, &Record::time);
  const auto later = std::ranges::upper_bound(waiting_, now, {}, &Record::time);
  std::move(waiting_.begin(), later, std::back_inserter(batch.records));
  waiting_.erase(waiting_.begin(), later);
  return batch;
}

}  // namespace stbpf
