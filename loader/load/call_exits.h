#pragma once

#include <deque>
#include <map>
#include <memory>

#include "loader/attach/attachments.h"
#include "loader/load/call_wrappers.h"
#include "loader/load/loaded_object.h"

namespace stbpf {

// A probe on sys_exit slows every call of every process. If its program lists the calls that it is
// for, this runs it from the exits of their wrappers instead, where it gets the same arguments.
//
// The probe is loaded again as an fexit program, once for each prototype that the wrappers have.
// Each wrapper gets a stub that jumps to it through a program array, so all start and stop at once.
class CallExits {
 public:
  // `image` is what `object` was loaded from.
  struct Source {
    const LoadedObject& object;
    Bytes image;
    const bpf_program* probe;
    CallList calls;
  };

  // Null where sys_exit might see more, or the kernel has no fexit.
  static std::unique_ptr<CallExits> attach(const Source& source, const SharedMaps& maps,
                                           const stbpf_config& config, Attachments& attachments);

  void stop();
  uint64_t missed_runs() const;

 private:
  struct Jump {
    Descriptor array;
    std::string wrapper;  // one of those that use it
    std::string probe;    // what it leads to
    const bpf_program* program = nullptr;
  };

  explicit CallExits(const bpf_program* probe) : probe_(probe) {}

  bool load_stubs(const Source& source);
  bool add_stub(const CallWrapper& wrapper, const bpf_program* probe);
  void load_copies(const Source& source, const SharedMaps& maps);
  bool start();
  void cut_jumps();

  const bpf_program* probe_;
  std::map<uint32_t, Jump> jumps_;  // by prototype
  std::vector<Descriptor> stubs_;
  std::deque<LoadedObject> copies_;
  uint64_t missed_before_start_ = 0;
};

}  // namespace stbpf
