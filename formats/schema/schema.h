#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace stbpf {

enum class Mode : uint8_t { merged, raw };

struct Probe {
  std::string name;     // the BPF function, or "begin" or "end"
  std::string section;  // such as "raw_tp/sys_enter"
  std::string program;  // the bundled name, or the object's file name
};

// Everything that is needed to decode the records of a capture.
struct Schema {
  Mode mode = Mode::merged;
  std::vector<Probe> probes;  // by probe id
};

}  // namespace stbpf
