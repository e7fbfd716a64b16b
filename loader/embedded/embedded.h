#pragma once

#include <map>
#include <string_view>

namespace stbpf {

// The contents of the files inside the binary, by their names below `folder`: "include/" for BPF
// headers, "programs/" for bundled programs and "loader/" for the loader's own.
std::map<std::string_view, std::string_view> embedded_files(std::string_view folder);

}  // namespace stbpf
