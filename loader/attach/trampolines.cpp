#include "loader/attach/trampolines.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <sys/utsname.h>

#include <algorithm>
#include <cstring>

#include "loader/object/event_types.h"

namespace stbpf {
namespace {

// Such a kernel skips the probes by patching in a jump at `ip_after_call`.
bool kernel_drops_open_calls() {
  const std::shared_ptr<btf> kernel = running_kernel_btf();
  const int id =
      kernel ? btf__find_by_name_kind(kernel.get(), "bpf_tramp_image", BTF_KIND_STRUCT) : -1;
  if (id < 0) {
    return true;
  }
  const btf_type* image = btf__type_by_id(kernel.get(), id);
  return std::ranges::any_of(std::span(btf_members(image), btf_vlen(image)), [&](auto& member) {
    return btf__name_by_offset(kernel.get(), member.name_off) == std::string_view("ip_after_call");
  });
}

}  // namespace

// On older kernels a sysctl can switch trampolines off unnoticed. Their probes can also be
// preempted, and so skipped, where those of tracepoints cannot.
bool fexit_matches_tracepoints() {
  utsname kernel{};
  uname(&kernel);
  return strverscmp(kernel.release, "7.3") >= 0 && !kernel_drops_open_calls();
}

bool has_fragile_trampoline(std::span<const AttachPoint> points) {
  return std::ranges::any_of(points, [](auto& point) { return point.kind.starts_with("fexit"); }) &&
         kernel_drops_open_calls();
}

std::optional<uint64_t> fexit_trampoline_of(int link) {
  constexpr uint64_t kInKernel = 0x8000'0000;
  bpf_link_info info{};
  uint32_t size = sizeof info;
  if (bpf_obj_get_info_by_fd(link, &info, &size) != 0 || info.type != BPF_LINK_TYPE_TRACING ||
      info.tracing.attach_type != BPF_TRACE_FEXIT) {
    return std::nullopt;
  }
  return uint64_t{info.tracing.target_obj_id} << 32 | kInKernel | info.tracing.target_btf_id;
}

}  // namespace stbpf
