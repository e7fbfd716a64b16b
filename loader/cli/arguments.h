#pragma once

#include <span>
#include <variant>

#include "loader/cli/options.h"

namespace stbpf {

// The command line asked for help or the version, which is this text.
struct Reply {
  std::string text;
};

using Request = std::variant<Reply, BuildOptions, RunOptions, RecordOptions, ReportOptions,
                             InfoOptions, ListOptions, DoctorOptions>;

// `arguments` leaves out the program's own name. Throws a UsageError.
Request parse_arguments(std::span<const std::string> arguments);

}  // namespace stbpf
