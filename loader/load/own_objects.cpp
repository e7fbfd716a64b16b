#include "loader/load/own_objects.h"

#include "loader/embedded/embedded.h"

namespace stbpf {

LoadedObject open_own_object(const std::string& name, const SharedMaps& maps,
                             const std::optional<Path>& btf, const stbpf_config* config) {
  LoadedObject object("stbpf's own BPF programs", as_bytes(embedded_files("loader/").at(name)),
                      maps, btf);
  if (config != nullptr) {
    bpf_map__set_initial_value(bpf_object__find_map_by_name(object.get(), STBPF_CONFIG_SECTION),
                               config, sizeof *config);
  }
  return object;
}

}  // namespace stbpf
