#include "loader/load/call_exits.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "bpf/loader/calls_in_progress.h"
#include "formats/base/text.h"
#include "loader/attach/trampolines.h"
#include "loader/load/iterators.h"
#include "loader/load/own_objects.h"
#include "loader/load/private_stacks.h"
#include "loader/object/event_types.h"
#include "loader/system/bpf_instructions.h"
#include "loader/system/rights.h"

namespace stbpf {
namespace {

constexpr uint32_t kOnlySlot = 0;
constexpr int kLooks = 8;
constexpr useconds_t kTimeBetweenLooks = 500;

// An fexit probe does not see the return of a call that began before it was attached.
class CallsInProgress {
 public:
  CallsInProgress(const SharedMaps& maps, const stbpf_config& config)
      : object_(open_own_object("calls_in_progress", maps, {}, &config)) {
    object_.load();
    link_.reset(bpf_program__attach_iter(object_.program("list_calls"), nullptr));
  }

  // Whether a thread that is or may become a target stays in one of these. A busy one soon leaves.
  bool has_any(const CallList& calls) const {
    std::set<uint64_t> staying = look(calls);
    for (int looks = 1; looks < kLooks && !staying.empty(); ++looks) {
      usleep(kTimeBetweenLooks);
      std::erase_if(staying, [now = look(calls)](uint64_t call) { return !now.contains(call); });
    }
    return !staying.empty();
  }

 private:
  std::set<uint64_t> look(const CallList& calls) const {
    std::set<uint64_t> found;
    for (const stbpf_call_in_progress& call :
         list_with_iterator<stbpf_call_in_progress>(link_.get(), "list the calls in progress")) {
      if (calls.contains(call.name)) {
        found.insert(uint64_t{call.tid} << 32 | call.name);
      }
    }
    return found;
  }

  LoadedObject object_;
  Libbpf<bpf_link> link_;
};

Descriptor load_stub(const CallWrapper& wrapper, int array) {
  const std::array code{instruction(kLoad64, BPF_REG_2, BPF_PSEUDO_MAP_FD, 0, array),
                        instruction(0),
                        instruction(kZeroResult.code, BPF_REG_3, 0, 0, kOnlySlot),
                        instruction(BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_tail_call),
                        kZeroResult,
                        kExit};
  auto options = libbpf_options<bpf_prog_load_opts>();
  options.expected_attach_type = BPF_TRACE_FEXIT;
  options.attach_btf_id = wrapper.id;
  return Descriptor(bpf_prog_load(BPF_PROG_TYPE_TRACING, "stbpf_call_exit", "GPL", code.data(),
                                  code.size(), &options));
}

// Both were opened from one image, so their maps are in the same order.
void share_maps(const LoadedObject& from, const LoadedObject& to) {
  bpf_map* own = nullptr;
  for (bpf_map* model = nullptr; (model = bpf_object__next_map(from.get(), model)) != nullptr;) {
    own = bpf_object__next_map(to.get(), own);
    if (!bpf_map__autocreate(model)) {
      bpf_map__set_autocreate(own, false);
    } else if (bpf_map__reuse_fd(own, bpf_map__fd(model)) != 0) {
      throw kernel_error("cannot share the maps of " + from.name());
    }
  }
}

}  // namespace

std::unique_ptr<CallExits> CallExits::attach(const Source& source, const SharedMaps& maps,
                                             const stbpf_config& config, Attachments& attachments) {
  const ProbeTargets& targets = attachments.targets();
  const bool is_for_anyone = config.all_tasks != 0 || config.cgroup_id != 0;
  // From inside a pid namespace, the tasks outside it cannot be looked at.
  if (config.kernel_has_btf == 0 || (is_for_anyone && config.pid_level != 0) ||
      !fexit_matches_tracepoints()) {
    return nullptr;
  }
  std::unique_ptr<CallExits> exits(new CallExits(source.probe));
  if (!exits->load_stubs(source)) {
    return nullptr;
  }
  try {
    std::optional<CallsInProgress> in_progress;
    if (is_for_anyone || !targets.processes.empty()) {
      in_progress.emplace(maps, config);
    }
    // Only the second look counts. The first spares the work of attaching.
    const auto would_miss = [&] { return in_progress && in_progress->has_any(source.calls); };
    const auto attach_stub = [&](const Descriptor& stub) {
      return attachments.attach_stub(stub.get());
    };
    if (would_miss() || !std::ranges::all_of(exits->stubs_, attach_stub) || would_miss()) {
      return nullptr;
    }
    exits->load_copies(source, maps);
  } catch (const Error&) {
    return nullptr;  // It only saves time, and sys_exit does the same job.
  }
  return exits->start() ? std::move(exits) : nullptr;
}

bool CallExits::load_stubs(const Source& source) {
  const std::shared_ptr<btf> kernel = running_kernel_btf();
  const std::vector<CallWrapper> wrappers =
      kernel ? find_wrappers(kernel.get(), source.calls) : std::vector<CallWrapper>();
  const bpf_program* on_seccomp = source.object.program("on_seccomp");
  if (wrappers.empty() || on_seccomp == nullptr) {
    return false;
  }
  // A call that seccomp answers gets to no wrapper.
  std::string_view filter = bpf_program__section_name(on_seccomp);
  take_until(filter, '/');
  const int id = btf__find_by_name_kind(kernel.get(), std::string(filter).c_str(), BTF_KIND_FUNC);
  return id > 0 &&
         add_stub({std::string(filter), static_cast<uint32_t>(id),
                   btf__type_by_id(kernel.get(), id)->type},
                  on_seccomp) &&
         std::ranges::all_of(wrappers,
                             [&](const CallWrapper& each) { return add_stub(each, probe_); });
}

bool CallExits::add_stub(const CallWrapper& wrapper, const bpf_program* probe) {
  Jump& jump = jumps_[wrapper.prototype];
  if (!jump.array) {
    jump = {Descriptor(bpf_map_create(BPF_MAP_TYPE_PROG_ARRAY, "stbpf_call_exit", sizeof kOnlySlot,
                                      sizeof(int), 1, nullptr)),
            wrapper.name, bpf_program__name(probe)};
  }
  return jump.array && stubs_.emplace_back(load_stub(wrapper, jump.array.get()));
}

// Loading an object is slow, so different probes share a copy.
void CallExits::load_copies(const Source& source, const SharedMaps& maps) {
  std::map<std::string, size_t> uses;
  for (auto& [prototype, jump] : jumps_) {
    const size_t index = uses[jump.probe]++;
    if (index == copies_.size()) {
      const LoadedObject& copy =
          copies_.emplace_back(source.object.name(), source.image, maps, std::nullopt);
      share_maps(source.object, copy);
      for (bpf_program* each : copy.programs()) {
        bpf_program__set_autoload(each, false);
      }
    }
    bpf_program* probe = copies_[index].program(jump.probe);
    bpf_program__set_autoload(probe, true);
    bpf_program__set_type(probe, BPF_PROG_TYPE_TRACING);
    bpf_program__set_expected_attach_type(probe, BPF_TRACE_FEXIT);
    if (bpf_program__set_attach_target(probe, 0, jump.wrapper.c_str()) != 0) {
      throw kernel_error("cannot aim a probe at " + jump.wrapper);
    }
    // Each stub keeps only itself from running twice at once.
    use_task_stack(probe);
    jump.program = probe;
  }
  std::ranges::for_each(copies_, &LoadedObject::load);
}

bool CallExits::start() {
  missed_before_start_ = missed_runs();
  const bool has_started = std::ranges::all_of(jumps_, [](const auto& each) {
    const Jump& jump = each.second;
    const int program = bpf_program__fd(jump.program);
    return bpf_map_update_elem(jump.array.get(), &kOnlySlot, &program, BPF_ANY) == 0;
  });
  if (!has_started) {
    cut_jumps();  // A closed array empties itself only later.
  }
  return has_started;
}

void CallExits::stop() {
  // On sys_exit, the probe would have seen the loader's last call. It may note the time of that.
  std::array<int64_t, 2> failed_call{0, -EINVAL};
  auto options = libbpf_options<bpf_test_run_opts>();
  options.ctx_in = failed_call.data();
  options.ctx_size_in = sizeof failed_call;
  bpf_prog_test_run_opts(bpf_program__fd(probe_), &options);
  cut_jumps();
}

void CallExits::cut_jumps() {
  for (const auto& [prototype, jump] : jumps_) {
    bpf_map_delete_elem(jump.array.get(), &kOnlySlot);
  }
}

uint64_t CallExits::missed_runs() const {
  uint64_t missed = 0;
  for (const Descriptor& stub : stubs_) {
    missed += missed_runs_of(stub.get());
  }
  return missed - missed_before_start_;
}

}  // namespace stbpf
