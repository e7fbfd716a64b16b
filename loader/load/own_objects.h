#pragma once

#include "loader/load/loaded_object.h"

namespace stbpf {

// Opens one of the objects of bpf/loader. `config` is for those that include the header.
LoadedObject open_own_object(const std::string& name, const SharedMaps& maps,
                             const std::optional<Path>& btf, const stbpf_config* config = nullptr);

}  // namespace stbpf
