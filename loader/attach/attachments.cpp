#include "loader/attach/attachments.h"

#include <bpf/bpf.h>
#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <set>

#include "loader/attach/last_holder.h"
#include "loader/attach/tracefs.h"
#include "loader/attach/trampolines.h"
#include "loader/system/rights.h"
#include "loader/system/trials.h"

namespace stbpf {
namespace {

// The kernel lets go of one link at a time, and waits for a grace period or two for each.
constexpr size_t kMostLinksToWaitFor = 4;

std::string attach_remedy(const AttachPoint& point, int error) {
  if (is_kprobe(point.kind) && !exists(Path("/sys/bus/event_source/devices/kprobe"))) {
    return "This kernel has no kprobes. Use a tracepoint, or a kernel with CONFIG_KPROBE_EVENTS.";
  }
  if (is_kprobe(point.kind) && point.kind.ends_with(".multi") && error != EPERM) {
    return "Its pattern must match in /sys/kernel/tracing/available_filter_functions, so tracefs "
           "must be mounted there. The kernel must have CONFIG_FPROBE.";
  }
  if (error == EPERM || error == EACCES) {
    return kernel_error("", error).remedy();
  }
  if (is_kprobe(point.kind) && error == EADDRNOTAVAIL) {
    return "Several of the kernel's functions have that name. Probe one that calls it.";
  }
  if (is_kprobe(point.kind) && error == EINVAL) {
    return "Probe a function that calls it: the kernel bars kprobes from those in "
           "/sys/kernel/debug/kprobes/blacklist. An offset must be that of an instruction.";
  }
  if (point.type() == BPF_PROG_TYPE_PERF_EVENT) {
    return "Lower --frequency to kernel.perf_event_max_sample_rate, or sample on cpu-clock.";
  }
  return "Check the name against this kernel: /proc/kallsyms lists functions and tracepoints.";
}

[[noreturn]] void fail(const AttachPoint& point, int error, const LibbpfLog& log) {
  explain_shortage(fmt::format("cannot attach {}",
                               point.is_event() ? point.event : bpf_program__name(point.program)),
                   error);
  const std::string otherwise =
      point.is_event() ? ""
                       : fmt::format("\nIf the other probes can do without it, pass --skip {}.",
                                     bpf_program__name(point.program));
  throw point.failure(log.reason(error), attach_remedy(point, error) + otherwise);
}

// Whether the kernel will not have a probe there, and may yet take others.
bool is_refusal_of_one(int error) {
  return error == EINVAL || error == ENOENT || error == EBUSY || error == EILSEQ ||
         error == EADDRNOTAVAIL || error == EOPNOTSUPP;
}

// Whether the verifier has left nothing of a probe that has an effect, as a parameter can make it.
bool does_nothing(const bpf_program* program) {
  std::array<bpf_insn, 16> code{};
  bpf_prog_info info{};
  info.xlated_prog_len = sizeof code;
  info.xlated_prog_insns = reinterpret_cast<uintptr_t>(code.data());
  uint32_t size = sizeof info;
  return bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size) == 0 &&
         info.xlated_prog_insns != 0 && info.xlated_prog_len != 0 &&
         info.xlated_prog_len <= sizeof code &&
         std::ranges::none_of(code, [](const bpf_insn& each) {
           const bool stores = BPF_CLASS(each.code) == BPF_ST || BPF_CLASS(each.code) == BPF_STX;
           return each.code == (BPF_JMP | BPF_CALL) || (stores && each.dst_reg != BPF_REG_10);
         });
}

}  // namespace

void Attachments::attach(std::span<const AttachPoint> points, const UserProbeSupport& support) {
  std::vector<AttachPoint> in_user_code;
  std::vector<AttachPoint> in_kernel;
  std::ranges::partition_copy(points, back_inserter(in_user_code), back_inserter(in_kernel),
                              [](const AttachPoint& point) { return is_user_probe(point.kind); });
  if (!in_user_code.empty()) {
    user_probes_.emplace(targets_, support, in_user_code);
  }
  const auto others = std::stable_partition(in_kernel.begin(), in_kernel.end(),
                                            std::mem_fn(&AttachPoint::is_event));
  attach_events({in_kernel.begin(), others});
  std::for_each(others, in_kernel.end(),
                [this](const AttachPoint& point) { attach_in_kernel(point); });
  if (user_probes_) {
    user_probes_->attach();
  }
  if (has_fragile_trampoline(points)) {
    find_fragile_trampolines();
  }
}

void Attachments::find_fragile_trampolines() {
  for (const Links* links : {&links_, &event_links_}) {
    for (const int link : links->descriptors()) {
      if (const std::optional<uint64_t> trampoline = fexit_trampoline_of(link)) {
        fragile_trampolines_.insert(*trampoline);
      }
    }
  }
}

bool Attachments::attach_stub(int program) {
  return event_links_.add(Descriptor(bpf_raw_tracepoint_open(nullptr, program)));
}

void Attachments::attach_in_kernel(const AttachPoint& point) {
  if (point.is_optional && does_nothing(point.program)) {
    return;
  }
  const LibbpfLog log;
  if (!try_to_attach(point)) {
    const int error = errno;
    if (!point.is_optional) {
      fail(point, error, log);
    }
    explain_shortage(fmt::format("cannot attach {}", bpf_program__name(point.program)), error);
  }
}

void Attachments::attach_events(std::span<const AttachPoint> points) {
  event_kprobes_.expect_return_probes(std::ranges::count(points, "kretprobe", &AttachPoint::kind));
  std::vector<AttachPoint> together;
  LeftOut left_out;
  std::set<uint64_t> refused;
  for (const AttachPoint& point : points) {
    const LibbpfLog log;
    if (bpf_program__expected_attach_type(point.program) == BPF_TRACE_KPROBE_MULTI) {
      together.push_back(point);
    } else if (!refused.contains(point.cookie) && !try_to_attach(point)) {
      const int error = errno;
      if (point.pattern.empty() || !is_refusal_of_one(error)) {
        fail(point, error, log);
      }
      refused.insert(point.cookie);
      left_out[point.pattern].push_back({point.target, error_text(error)});
    }
  }
  attach_kprobe_multi(std::move(together));
  report_left_out(points, left_out);
}

void Attachments::attach_kprobe_multi(std::vector<AttachPoint> points) {
  std::ranges::stable_sort(points, {}, &AttachPoint::program);
  for (auto first = points.begin(); first != points.end();) {
    const auto last = std::ranges::upper_bound(points, first->program, {}, &AttachPoint::program);
    const LibbpfLog log;
    if (!event_kprobes_.attach_together({first, last}, event_links_)) {
      const int error = errno;
      first->event += last - first > 1 ? " and others" : "";
      fail(*first, error, log);
    }
    first = last;
  }
}

// False, with errno set, if it fails.
bool Attachments::try_to_attach(const AttachPoint& point) {
  Links& links = point.is_event() ? event_links_ : links_;
  switch (point.type()) {
    case BPF_PROG_TYPE_PERF_EVENT: return samplers_.attach(sampled_.emplace_back(point));
    case BPF_PROG_TYPE_TRACEPOINT: return attach_tracepoint(point, links);
    case BPF_PROG_TYPE_RAW_TRACEPOINT:
      return links.add(bpf_program__attach_raw_tracepoint(point.program, point.target.c_str()));
    default:
      return is_kprobe(point.kind)
                 ? (point.is_event() ? event_kprobes_ : kprobes_).attach(point, links)
                 : links.add(bpf_program__attach(point.program));
  }
}

bool Attachments::attach_tracepoint(const AttachPoint& point, Links& links) {
  if (!tracefs_) {
    tracefs_ = open_tracefs();
  }
  std::string event = point.target;
  std::ranges::replace(event, ':', '/');
  // The program runs on every CPU, whichever the event is on, and though it is not enabled.
  Descriptor opened = open_idle_event(PERF_TYPE_TRACEPOINT, tracepoint_id(tracefs_, event));
  const bool had_rights = static_cast<bool>(opened);
  const bool attached = links.add_to_event(point.program, std::move(opened), point.cookie);
  if (!attached && had_rights && errno == EACCES) {
    throw Error(fmt::format("{} reads its ctx past the last field of the tracepoint {}",
                            bpf_program__name(point.program), event),
                fmt::format("Keep to the offsets and sizes in tracefs's events/{}/format.", event));
  }
  return attached;
}

void Attachments::reconnect() {
  samplers_.detach();
  for (const AttachPoint& point : std::exchange(sampled_, {})) {
    attach_in_kernel(point);
  }
}

void Attachments::detach() {
  if (at_detach_) {
    return;
  }
  Shortfalls& known = at_detach_.emplace();
  if (user_probes_) {
    user_probes_->detach();
    user_probes_->add_shortfalls(known);
    user_probes_.reset();
  }
  sampled_.clear();
  samplers_.detach();
  kprobes_.add_shortfalls(known);
  event_kprobes_.add_shortfalls(known);
  links_.clear();
  let_go_of_events();
}

// A few are left for the destructor, so that the output does not wait for them.
void Attachments::let_go_of_events() {
  std::vector<int> needed = event_links_.descriptors();
  // Left to a child, a fragile one might go in the middle of the next run's calls.
  if (needed.size() <= kMostLinksToWaitFor || !fragile_trampolines_.empty()) {
    return;
  }
  std::optional<DynamicEvents>& definitions = event_kprobes_.definitions();
  if (definitions) {
    needed.push_back(definitions->descriptor());
  }
  const LastHolder holder(needed, [&] {
    event_links_.clear();
    definitions.reset();
  });
  if (holder && definitions) {
    definitions->forget();
  }
  event_links_.clear();
}

void Attachments::add_shortfalls(Shortfalls& shortfalls) const {
  if (at_detach_) {
    shortfalls.missed += at_detach_->missed;
    std::ranges::copy(at_detach_->notices, back_inserter(shortfalls.notices));
  } else {
    kprobes_.add_shortfalls(shortfalls);
    event_kprobes_.add_shortfalls(shortfalls);
  }
  const uint64_t throttled = samplers_.throttled();
  shortfalls.add({"throttled_samples", throttled,
                  fmt::format("the kernel throttled sampling, and about {} not taken; lower "
                              "--frequency, or raise kernel.perf_event_max_sample_rate",
                              format_count(throttled, "sample was", "samples were")),
                  true});
}

}  // namespace stbpf
