#pragma once

#include <optional>
#include <set>
#include <span>
#include <vector>

#include "formats/base/shortfalls.h"
#include "loader/attach/attach_point.h"
#include "loader/attach/kprobes.h"
#include "loader/attach/samplers.h"
#include "loader/attach/user_probes.h"

namespace stbpf {

// Probes that are attached. They are detached when it ends.
class Attachments {
 public:
  Attachments(uint64_t frequency, ProbeTargets targets)
      : targets_(std::move(targets)), samplers_(frequency, targets_.is_everyone()) {}
  Attachments(const Attachments&) = delete;
  ~Attachments() { let_go_of_events(); }

  // Call it once. Throws an Error that names the probe and its target.
  void attach(std::span<const AttachPoint> points, const UserProbeSupport& support);
  // The same for one more, which is no user probe.
  void attach_in_kernel(const AttachPoint& point);

  // Takes a program that was loaded for its target, and gives false if the kernel refuses. It must
  // do nothing by the time of detach(), since it may stay in the kernel for a while.
  bool attach_stub(int program);

  // The trampolines of the fexit probes, if the kernel drops open calls when it replaces them.
  const std::set<uint64_t>& fragile_trampolines() const { return fragile_trampolines_; }
  const ProbeTargets& targets() const { return targets_; }

  // Call it when CPUs have gone offline or come online.
  void reconnect();

  // The probes of events must have been switched off: they may stay in the kernel for a while.
  void detach();
  // What the probes have missed. Some of it is known only after detach().
  void add_shortfalls(Shortfalls& shortfalls) const;

 private:
  bool try_to_attach(const AttachPoint& point);
  bool attach_tracepoint(const AttachPoint& point, Links& links);
  void attach_events(std::span<const AttachPoint> points);
  void attach_kprobe_multi(std::vector<AttachPoint> points);
  void find_fragile_trampolines();
  void let_go_of_events();

  ProbeTargets targets_;
  Descriptor tracefs_;
  std::vector<AttachPoint> sampled_;
  std::optional<Shortfalls> at_detach_;
  std::set<uint64_t> fragile_trampolines_;
  // These end in reverse.
  Kprobes kprobes_;
  Kprobes event_kprobes_;
  Links links_;
  Links event_links_;
  Samplers samplers_;
  std::optional<UserProbes> user_probes_;
};

}  // namespace stbpf
