#include "loader/load/hooks.h"

#include <bpf/bpf.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <set>

#include "bpf/loader/cgroup_paths.h"
#include "bpf/loader/hooks.h"
#include "loader/load/iterators.h"
#include "loader/load/own_objects.h"
#include "loader/system/processes.h"
#include "loader/system/rights.h"

namespace stbpf {
namespace {

// The kernel's PROC_PID_INIT_INO.
constexpr uint32_t kRootPidNamespace = 0xeffffffc;

uint32_t own_pid_namespace() {
  struct stat status {};
  if (stat("/proc/self/ns/pid", &status) != 0) {
    throw system_error("cannot read /proc/self/ns/pid", errno, "Mount proc on /proc.");
  }
  return status.st_ino;
}

// A cgroup's id is the inode number of its directory.
std::vector<stbpf_cgroup_step> steps_to(Path directory) {
  std::vector<stbpf_cgroup_step> steps;
  struct stat own {};
  struct stat parent {};
  while (steps.size() < STBPF_CGROUP_STEPS_MAX && directory.has_relative_path() &&
         stat(directory.c_str(), &own) == 0 &&
         stat(directory.parent_path().c_str(), &parent) == 0 && parent.st_dev == own.st_dev) {
    stbpf_cgroup_step step{
        .parent_id = parent.st_ino, .is_last = steps.empty() ? 1U : 0U, .name = {}};
    directory.filename().native().copy(reinterpret_cast<char*>(step.name), sizeof step.name - 1);
    steps.insert(steps.begin(), step);
    directory = directory.parent_path();
  }
  return steps;
}

}  // namespace

Hooks::Hooks(const SharedMaps& maps, Follow follow, const std::optional<Path>& btf)
    : maps_(maps), object_(open_own_object("hooks", maps, btf)) {
  const uint32_t pid_namespace = own_pid_namespace();
  bpf_program__set_autoload(
      object_.program("list_processes"),
      follow.processes && pid_namespace != kRootPidNamespace && kernel_has_btf());
  for (const std::string_view name : {"on_new_cgroup", "on_cgroup_move"}) {
    bpf_program__set_autoload(object_.program(name), follow.cgroup);
  }
  bpf_program__set_autoload(object_.program("on_cgroup_release"), follow.paths);
  if (!follow.paths) {
    bpf_map__set_autocreate(bpf_object__find_map_by_name(object_.get(), STBPF_CGROUP_PATHS_MAP),
                            false);
  }
  try {
    object_.load();
  } catch (const Rejection& rejection) {
    if (btf) {
      throw Error(
          fmt::format("{} does not describe this kernel: {}", btf->string(), rejection.what()),
          "Give --btf the BTF of the kernel that is running.");
    }
    throw Error(
        fmt::format("this kernel cannot run stbpf: {}:\n{}", rejection.what(), rejection.log()),
        "stbpf needs Linux 6.1 or later.");
  }

  object_.run_once(object_.program("identify"));
  identity_ = read_variable<stbpf_config>(".data.loader");
  identity_.pid_namespace = pid_namespace;

  attach({"on_hotplug_step"});
  if (follow.processes || follow.cgroup) {
    attach({"on_new_task", "on_exec", "on_free"});
  }
  if (follow.cgroup) {
    attach({"on_cgroup_move", "on_new_cgroup"});
  }
  if (follow.paths) {
    attach({"on_cgroup_release"});
  }
}

template <typename T>
T Hooks::read_variable(const char* section) const {
  const uint32_t key = 0;
  T value{};
  if (bpf_map__lookup_elem(bpf_object__find_map_by_name(object_.get(), section), &key, sizeof key,
                           &value, sizeof value, 0) != 0) {
    throw kernel_error("cannot read a BPF map");
  }
  return value;
}

void Hooks::attach(std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    if (!links_.emplace_back(bpf_program__attach(object_.program(name)))) {
      throw kernel_error(
          fmt::format("cannot attach {}", bpf_program__section_name(object_.program(name))));
    }
  }
}

void Hooks::expect_command() const {
  shared(maps_.control().held) = STBPF_NEXT_CHILD;
}

bool Hooks::is_target(pid_t pid) const {
  if (identity_.pid_level == 0) {
    return maps_.is_target(pid);
  }
  // Without the kernel's BTF the ids cannot be translated, and the password has to do.
  if (!kernel_has_btf()) {
    return true;
  }
  const std::map<pid_t, uint32_t> ids = root_namespace_ids();
  return ids.contains(pid) && maps_.is_target(ids.at(pid));
}

void Hooks::follow_cgroup(const Path& directory) const {
  const std::vector<stbpf_cgroup_step> steps = steps_to(canonical(directory));
  const bpf_map* map = bpf_object__find_map_by_name(object_.get(), "cgroup_steps");
  for (uint32_t index = 0; index < steps.size(); ++index) {
    if (bpf_map__update_elem(map, &index, sizeof index, &steps[index], sizeof steps[index], 0) !=
        0) {
      throw kernel_error("cannot follow the cgroup " + directory.string());
    }
  }
}

uint64_t Hooks::remade_cgroup() const {
  return read_variable<uint64_t>(".data.cgroup");
}

std::map<pid_t, uint32_t> Hooks::root_namespace_ids() const {
  if (!kernel_has_btf()) {
    throw Error("inside a pid namespace, --pid needs a kernel with its own BTF",
                "Run stbpf outside the namespace, or name the target with --cgroup.");
  }
  const Libbpf<bpf_link> link(bpf_program__attach_iter(object_.program("list_processes"), nullptr));
  std::map<pid_t, uint32_t> ids;
  for (const auto [own, root] :
       list_with_iterator<std::array<uint32_t, 2>>(link.get(), "list processes")) {
    ids.emplace(own, root);
  }
  return ids;
}

std::vector<pid_t> Hooks::add_targets(const std::vector<pid_t>& roots) const {
  require_own_proc();
  std::vector<pid_t> added;
  std::map<pid_t, uint32_t> ids;
  visit_family(roots, [&](pid_t pid, pid_t tid) {
    if (tid != pid) {
      return true;
    }
    if (identity_.pid_level != 0 && !ids.contains(pid)) {
      ids = root_namespace_ids();
    }
    if (identity_.pid_level == 0 || ids.contains(pid)) {
      maps_.set_target(identity_.pid_level == 0 ? pid : ids.at(pid), true);
      added.push_back(pid);
    }
    return true;
  });
  return added;
}

}  // namespace stbpf
