#pragma once

#include <sys/types.h>

#include <string>
#include <utility>
#include <vector>

#include "loader/kernel/libbpf.h"

namespace stbpf {

// The processes that must hit a probe in user code. Their later descendants must too.
struct ProcessScope {
  pid_t held_command = 0;   // forked, and yet to exec
  std::vector<pid_t> pids;  // with their present descendants
  bool everywhere = false;  // targets are not named by process alone
};

// Whether it is uprobe, uretprobe or usdt.
bool is_user_probe(std::string_view kind);

// "NAME+OFFSET" as its two parts. Throws a UsageError if the offset is no number.
std::pair<std::string, uint64_t> split_offset(std::string_view place);

// Probes in user code. They are detached when it ends.
class UserProbes {
 public:
  explicit UserProbes(ProcessScope scope) : scope_(std::move(scope)) {}

  // `target` is FILE:FUNCTION[+OFFSET], or FILE:PROVIDER:NAME for usdt. False, with errno set, if
  // libbpf or the kernel refuses.
  bool attach(bpf_program* program, std::string_view kind, const std::string& target);

 private:
  ProcessScope scope_;
  std::vector<Libbpf<bpf_link>> links_;
};

}  // namespace stbpf
