#include "loader/kernel/rights.h"

#include <bpf/btf.h>
#include <fmt/format.h>
#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>

namespace stbpf {
namespace {

bool has_capability(int capability) {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  return syscall(SYS_capget, &header, sets.data()) == 0 &&
         (sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability)) != 0;
}

void check_btf_file(const Path& path) {
  open_to_read(path);
  btf* types = btf__parse(path.c_str(), nullptr);
  if (types == nullptr) {
    throw Error(path.string() + " holds no BTF",
                "Give --btf this kernel's vmlinux with a .BTF section, or raw BTF made from it.");
  }
  btf__free(types);
}

}  // namespace

std::vector<std::string> missing_capabilities() {
  std::vector<std::string> missing;
  for (const auto& [capability, name] : {std::pair{CAP_BPF, "CAP_BPF"}, {CAP_PERFMON, "CAP_PERFMON"}}) {
    if (!has_capability(capability) && !has_capability(CAP_SYS_ADMIN)) {
      missing.emplace_back(name);
    }
  }
  return missing;
}

bool kernel_has_btf() {
  return access(kKernelBtf, R_OK) == 0;
}

void check_can_trace(const std::optional<Path>& btf) {
  if (const auto missing = missing_capabilities(); !missing.empty()) {
    throw Error(fmt::format("no permission to trace: this process lacks {}", fmt::join(missing, " and ")),
                "Run stbpf as root (sudo), or give it CAP_BPF and CAP_PERFMON.");
  }
  if (btf) {
    check_btf_file(*btf);
  } else if (!kernel_has_btf()) {
    throw Error(fmt::format("this kernel has no BTF: {} is missing", kKernelBtf),
                "Pass --btf FILE with this kernel's BTF (pahole --btf_encode_detached makes it from "
                "a vmlinux with debug information), or boot a kernel with CONFIG_DEBUG_INFO_BTF.");
  }
}

Error kernel_error(std::string_view what, int error) {
  if (error == EPERM || error == EACCES) {
    return system_error(what, error,
                        "It needs root, or CAP_BPF and CAP_PERFMON, outside any user namespace; "
                        "lockdown or seccomp can forbid it too. `stbpf doctor` says which.");
  }
  return system_error(what, error,
                      error == ENOMEM   ? "Free some memory, or lower --buffer-size."
                      : error == EMFILE ? ""
                                        : "`stbpf doctor` says what this kernel can do.");
}

void raise_limits() {
  for (const auto resource : {RLIMIT_MEMLOCK, RLIMIT_NOFILE}) {
    rlimit limit{};
    getrlimit(resource, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(resource, &limit);
  }
}

}  // namespace stbpf
