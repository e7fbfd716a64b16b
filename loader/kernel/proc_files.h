// What /proc says of running processes. One that has gone, or is hidden, has nothing.
#pragma once

#include <sys/types.h>

#include <vector>

#include "loader/kernel/mapped_files.h"

namespace stbpf {

// Leads nowhere if /proc belongs to another pid namespace, where the number means someone else.
Path process_directory(pid_t pid);

bool process_exists(pid_t pid);

std::vector<pid_t> all_processes();
std::vector<pid_t> threads_of(pid_t pid);
std::vector<pid_t> children_of(pid_t pid);
// Those in a file such as cgroup.procs.
std::vector<pid_t> pids_listed_in(const Path& file);

// The executable mappings that the thread `tid` sees.
std::vector<CodeMapping> code_mappings_of(pid_t pid, pid_t tid);

}  // namespace stbpf
