#pragma once

#include <stbpf/abi.h>

#include <bitset>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "loader/object/elf_image.h"

namespace stbpf {

// The functions that STBPF_BEGIN and STBPF_END define.
inline constexpr std::string_view kBeginFunction = "stbpf_begin";
inline constexpr std::string_view kEndFunction = "stbpf_end";

struct Function {
  std::string name;
  std::string section;
  std::span<uint8_t> instructions;
  std::bitset<STBPF_MARKS> marks;
  std::vector<uint8_t*> entry_marks;
  std::vector<size_t> callees;  // indexes of the functions that it calls, or passes to a helper
  bool makes_tail_call = false;

  // The kernel runs it. Other functions are only called.
  bool is_probe() const { return section != ".text"; }
  bool runs_once() const { return name == kBeginFunction || name == kEndFunction; }
};

// What an object's functions do, as far as the marks that the BPF header leaves in them tell.
class Code {
 public:
  // The views in it last as long as the image.
  explicit Code(const ElfImage& elf);

  const std::vector<Function>& functions() const { return functions_; }

  // Whether any probe can reach the mark.
  bool uses(stbpf_mark mark) const;
  // Whether it has probes other than begin and end, and none of them can reach a target test.
  bool ignores_targets() const;

  // The only probe that reaches the function; the function itself if several do, or none.
  size_t owner_of(size_t function) const;

 private:
  // Which probes reach a function.
  struct Reach {
    std::optional<size_t> probe;
    bool shared = false;
    bool attached = false;  // one of them is neither begin nor end
  };

  void trace_calls();

  std::vector<Function> functions_;
  std::vector<Reach> reach_;
};

// `id` may have STBPF_PROBE_SAMPLES set.
void set_probe_id(const Function& function, int32_t id);

}  // namespace stbpf
