#include "loader/kernel/host_checks.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <linux/capability.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <span>

#include "formats/base/text.h"
#include "formats/base/units.h"
#include "loader/kernel/cpus.h"
#include "loader/kernel/libbpf.h"
#include "loader/kernel/memory_plan.h"
#include "loader/kernel/perf_ring.h"
#include "loader/kernel/rights.h"

namespace stbpf {
namespace {

constexpr const char* kNewerKernel = "Use Linux 6.1 or later.";
constexpr const char* kAskAdministrator =
    "If this is a container, run stbpf on its host, or let it call bpf() and perf_event_open() "
    "outside a user namespace. Otherwise look at the security policy (SELinux, AppArmor, seccomp).";

bool file_mentions(const Path& path, std::string_view text) {
  return try_read_file(path).value_or("").find(text) != std::string::npos;
}

std::optional<int> number_in(const Path& path) {
  const std::string contents = try_read_file(path).value_or("");
  std::string_view rest = contents;
  return to_number<int>(take_until(rest, '\n'));
}

// For a call that has just failed. `remedy` is for a kernel that lacks the feature.
Error refusal(std::string_view what, const char* remedy) {
  const int error = errno;
  if (error == EPERM || error == EACCES) {
    remedy = has_capability(CAP_SYS_ADMIN) ? kAskAdministrator
                                           : "Run stbpf as root: this kernel wants CAP_SYS_ADMIN.";
  }
  return system_error(what, error, remedy);
}

constexpr bpf_insn instruction(uint8_t code, uint8_t to = 0, uint8_t from = 0, int16_t offset = 0,
                               int32_t value = 0) {
  return {.code = code,
          .dst_reg = static_cast<uint8_t>(to & 0xf),
          .src_reg = static_cast<uint8_t>(from & 0xf),
          .off = offset,
          .imm = value};
}

constexpr bpf_insn kZeroResult = instruction(BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0);
constexpr bpf_insn kExit = instruction(BPF_JMP | BPF_EXIT);
constexpr std::array kEmptyProgram{kZeroResult, kExit};
constexpr std::array kExchangingProgram{
    kZeroResult, instruction(BPF_STX | BPF_MEM | BPF_DW, BPF_REG_10, BPF_REG_0, -8),
    instruction(BPF_STX | BPF_ATOMIC | BPF_DW, BPF_REG_10, BPF_REG_0, -8, BPF_XCHG), kZeroResult,
    kExit};

Descriptor load_raw_tracepoint(std::span<const bpf_insn> code) {
  return Descriptor(bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, "stbpf_doctor", "GPL", code.data(),
                                  code.size(), nullptr));
}

// An empty program for something that the kernel's BTF names.
Descriptor load_tracing(const char* target, bpf_attach_type type) {
  const int id = libbpf_find_vmlinux_btf_id(target, type);
  if (id <= 0) {
    throw Error("the kernel has no BTF for it", "Use a kernel built with CONFIG_DEBUG_INFO_BTF=y.");
  }
  auto options = libbpf_options<bpf_prog_load_opts>();
  options.expected_attach_type = type;
  options.attach_btf_id = id;
  return Descriptor(bpf_prog_load(BPF_PROG_TYPE_TRACING, "stbpf_doctor", "GPL",
                                  kEmptyProgram.data(), kEmptyProgram.size(), &options));
}

// An event on one CPU that is never enabled.
Descriptor open_idle_event(uint32_t type, uint64_t config, const char* probed = nullptr) {
  perf_event_attr attributes{};
  attributes.size = sizeof attributes;
  attributes.type = type;
  attributes.config = config;
  attributes.config1 = reinterpret_cast<uintptr_t>(probed);
  attributes.disabled = 1;
  return open_perf_event(attributes, -1, static_cast<int>(online_cpus().front()));
}

Descriptor open_buffer_event() {
  return open_idle_event(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_BPF_OUTPUT);
}

void check_rights() {
  std::string missing;
  for (const auto& [capability, name] :
       {std::pair{CAP_BPF, "CAP_BPF"}, {CAP_PERFMON, "CAP_PERFMON"}}) {
    if (!has_capability(capability)) {
      missing.append(missing.empty() ? "" : " and ").append(name);
    }
  }
  if (!missing.empty() && !has_capability(CAP_SYS_ADMIN)) {
    throw Error("this process lacks " + missing,
                "Run stbpf with sudo, or give it both: sudo setcap cap_bpf,cap_perfmon+ep stbpf");
  }
}

void check_programs() {
  if (!load_raw_tracepoint(kEmptyProgram)) {
    throw refusal("cannot load a program",
                  "Use a kernel built with CONFIG_BPF_SYSCALL=y and CONFIG_BPF_EVENTS=y.");
  }
}

void check_transport() {
  if (!load_raw_tracepoint(kExchangingProgram)) {
    throw Error("the kernel has no atomic exchange for BPF", kNewerKernel);
  }
  // The kernel took ring buffers after mappable arrays, which the lanes need.
  if (libbpf_probe_bpf_map_type(BPF_MAP_TYPE_RINGBUF, nullptr) != 1) {
    throw Error("the kernel has no BPF ring buffers", kNewerKernel);
  }
}

void check_kernel_memory() {
  if (libbpf_probe_bpf_helper(BPF_PROG_TYPE_RAW_TRACEPOINT, BPF_FUNC_probe_read_kernel, nullptr) !=
      1) {
    throw Error("programs may not read the kernel's memory",
                "The kernel is locked down for confidentiality. Boot with lockdown=integrity.");
  }
}

void check_raw_tracepoints() {
  const Descriptor program = load_raw_tracepoint(kEmptyProgram);
  if (!Descriptor(bpf_raw_tracepoint_open("task_newtask", program.get()))) {
    throw refusal("cannot attach to task_newtask", "Use a kernel built with CONFIG_TRACEPOINTS=y.");
  }
}

void check_perf_events() {
  if (open_buffer_event()) {
    return;
  }
  const Error error = refusal("cannot open one", "Use a kernel built with CONFIG_PERF_EVENTS=y.");
  if (number_in("/proc/sys/kernel/perf_event_paranoid") > 2 && !has_capability(CAP_SYS_ADMIN)) {
    throw Error("kernel.perf_event_paranoid is above 2, which shuts out all but CAP_SYS_ADMIN",
                "Run stbpf as root, or: sudo sysctl kernel.perf_event_paranoid=2");
  }
  throw Error(error);
}

void check_btf() {
  check_kernel_btf(std::nullopt);
}

void check_locked_memory() {
  std::vector<PerfRing> buffers(online_cpus().size());
  const uint64_t size = plan_memory(cpu_limit(), buffers.size(), std::nullopt).buffer_size;
  for (PerfRing& buffer : buffers) {
    buffer = PerfRing(open_buffer_event(), size);
    if (!buffer) {
      throw system_error("cannot map " + format_size(size) + " for each CPU", errno,
                         "Raise ulimit -l, or add CAP_IPC_LOCK. Until then, buffers shrink.");
    }
  }
}

void check_task_iterator() {
  if (!load_tracing("task", BPF_TRACE_ITER)) {
    throw refusal("cannot load one", kNewerKernel);
  }
}

void check_cgroups() {
  if (!file_mentions("/proc/self/mounts", " cgroup2 ")) {
    throw Error("no cgroup2 file system is mounted",
                "Boot with systemd.unified_cgroup_hierarchy=1, or mount one.");
  }
}

void check_tracefs() {
  if (!file_mentions("/proc/filesystems", "tracefs")) {
    throw Error("the kernel has none", "Use raw_tp probes, which need no tracefs.");
  }
  if (access("/sys/kernel/tracing/events/task/task_newtask/id", R_OK) != 0 &&
      !has_capability(CAP_SYS_ADMIN)) {
    throw Error("/sys/kernel/tracing cannot be read, and mounting it needs CAP_SYS_ADMIN",
                "Use raw_tp probes, run stbpf as root, or mount tracefs there for this user.");
  }
}

void check_probe_source(const std::string& source, const char* probed, const char* remedy) {
  const auto type = number_in("/sys/bus/event_source/devices/" + source + "/type");
  if (!type) {
    throw Error("the kernel has none", remedy);
  }
  if (!open_idle_event(*type, 0, probed)) {
    throw refusal("cannot make one", remedy);
  }
}

void check_uprobes() {
  check_probe_source("uprobe", "/proc/self/exe", "Use a kernel built with CONFIG_UPROBE_EVENTS=y.");
}

void check_kprobes() {
  check_probe_source("kprobe", "kernel_restart",
                     "Use tracepoints, or a kernel built with CONFIG_KPROBE_EVENTS=y.");
}

void check_fentry() {
  const Descriptor program = load_tracing("kernel_restart", BPF_TRACE_FENTRY);
  if (!program || !Descriptor(bpf_raw_tracepoint_open(nullptr, program.get()))) {
    throw refusal("cannot attach one",
                  "Use kprobes, or a kernel built with CONFIG_DYNAMIC_FTRACE_WITH_DIRECT_CALLS=y.");
  }
}

void check_sampling() {
  if (!open_idle_event(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK)) {
    throw refusal("cannot open the CPU clock", "Use a kernel built with CONFIG_PERF_EVENTS=y.");
  }
}

void check_kernel_symbols() {
  const std::string symbols = try_read_file("/proc/kallsyms").value_or("");
  if (symbols.find("\nffff") == std::string::npos) {
    throw Error("/proc/kallsyms is missing, or hides its addresses",
                "Run stbpf as root or add CAP_SYSLOG, with kernel.kptr_restrict below 2.");
  }
}

void check_jit() {
  if (number_in("/proc/sys/net/core/bpf_jit_enable") == 0) {
    throw Error("it is switched off", "sudo sysctl net.core.bpf_jit_enable=1");
  }
}

struct Check {
  std::string_view name;
  std::string_view needed_for;
  void (*run)();
};

constexpr std::array<Check, 6> kEssentials{{
    {"rights", {}, check_rights},
    {"BPF programs", {}, check_programs},
    {"BPF features", {}, check_transport},
    {"kernel memory", {}, check_kernel_memory},
    {"raw tracepoints", {}, check_raw_tracepoints},
    {"perf events", {}, check_perf_events},
}};

constexpr std::array<Check, 11> kExtras{{
    {"kernel BTF", "running without --btf", check_btf},
    {"locked memory", "buffers of the default size", check_locked_memory},
    {"task iterators", "--pid", check_task_iterator},
    {"cgroup v2", "--cgroup", check_cgroups},
    {"tracefs", "tracepoint probes", check_tracefs},
    {"uprobes", "uprobe, uretprobe and usdt probes", check_uprobes},
    {"kprobes", "kprobe, kretprobe and ksyscall probes", check_kprobes},
    {"trampolines", "fentry and fexit probes", check_fentry},
    {"sampling", "perf_event probes", check_sampling},
    {"kernel symbols", "names in kernel stacks", check_kernel_symbols},
    {"BPF JIT", "probes at full speed", check_jit},
}};

HostCheck outcome_of(const Check& check) {
  try {
    check.run();
    return {check.name, check.needed_for, std::nullopt};
  } catch (const Error& error) {
    return {check.name, check.needed_for, error};
  }
}

}  // namespace

bool has_capability(int capability) {
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3, .pid = 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  syscall(SYS_capget, &header, sets.data());
  return (sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability)) != 0;
}

std::vector<HostCheck> check_essentials() {
  std::vector<HostCheck> outcomes;
  for (const Check& check : kEssentials) {
    if (outcomes.emplace_back(outcome_of(check)).failure) {
      break;
    }
  }
  return outcomes;
}

std::vector<HostCheck> check_extras() {
  raise_limits();
  std::vector<HostCheck> outcomes;
  outcomes.reserve(kExtras.size());
  for (const Check& check : kExtras) {
    outcomes.push_back(outcome_of(check));
  }
  return outcomes;
}

}  // namespace stbpf
