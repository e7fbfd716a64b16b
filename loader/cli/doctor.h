#pragma once

#include "loader/cli/options.h"

namespace stbpf {

// Says what this host can and cannot do, and what would fix it. Fails if nothing can be traced.
int doctor(const DoctorOptions& options);

}  // namespace stbpf
