#include "loader/embedded/embedded.h"

#include "formats/base/bytes.h"

extern "C" const char stbpf_embedded_table[];

namespace stbpf {

std::map<std::string_view, std::string_view> embedded_files(std::string_view folder) {
  std::map<std::string_view, std::string_view> files;
  for (const char* at = stbpf_embedded_table; *at != '\0';) {
    const std::string_view name = at;
    const char* size = name.end() + 1;
    const std::string_view contents(size + sizeof(uint32_t),
                                    load<uint32_t>(reinterpret_cast<const uint8_t*>(size)));
    if (name.starts_with(folder)) {
      files.emplace(name.substr(folder.size()), contents);
    }
    at = contents.end();
  }
  return files;
}

}  // namespace stbpf
