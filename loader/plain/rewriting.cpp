#include "loader/plain/rewriting.h"

#include <fmt/format.h>

#include <algorithm>

#include "loader/system/bpf_instructions.h"

namespace stbpf {
namespace {

using Instructions = CodeEditor::Instructions;
using Call = CodeUses::HelperCall;

constexpr int kWord = sizeof(uint64_t);

Instructions operator+(Instructions first, const Instructions& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

bpf_insn copy(uint8_t to, uint8_t from) {
  return instruction(BPF_ALU64 | BPF_MOV | BPF_X, to, from);
}

bpf_insn set(uint8_t to, int32_t constant) {
  return instruction(BPF_ALU64 | BPF_MOV | BPF_K, to, 0, 0, constant);
}

// A global function takes only numbers. This changes no bit, but makes one of a pointer.
Instructions number(uint8_t to, uint8_t from) {
  return {copy(to, from), instruction(BPF_ALU | BPF_END | BPF_TO_LE, to, 0, 0, 64)};
}

// Runs `body` unless r0 passes the test, which is a jump's code, against the constant.
Instructions unless(uint8_t test, int32_t constant, const Instructions& body) {
  return Instructions{
             instruction(test | BPF_K, BPF_REG_0, 0, static_cast<int16_t>(body.size()), constant)} +
         body;
}

bool writes(const ObjectFile& object, const Call& call) {
  return (is_buffer_call(object, call) && call.helper != BPF_FUNC_ringbuf_query) ||
         (is_print_call(call) && object.is_plain());
}

bool may_sleep(const Code& code, const Rewriting& rewriting, size_t probe) {
  return code.functions()[probe].may_sleep() && !rewriting.kept_awake.contains(probe);
}

class Rewriter {
 public:
  Rewriter(const ObjectFile& object, const Rewriting& rewriting, CodeEditor& editor)
      : object_(object), code_(object.code()), rewriting_(rewriting), editor_(editor) {}

  void run() {
    for (const Call& call : rewriting_.uses.calls) {
      if (const Instructions replacement = replacement_for(call); !replacement.empty()) {
        editor_.replace(linked(call.function), call.index, replacement);
      }
    }
    for (const auto& [function, frame_size] : rewriting_.uses.frame_sizes) {
      replace_maps(function);
    }
    for (const size_t probe : rewriting_.uses.probes) {
      wrap_probe(probe);
    }
  }

 private:
  const Function& linked(size_t function) const {
    const Function* found = editor_.linked(code_.functions()[function]);
    if (found == nullptr) {
      throw object_.elf().damaged("it has a function that is named as one of stbpf's");
    }
    return *found;
  }

  bpf_insn routine(std::string_view name) const { return editor_.call_of(name); }

  // Moves a register to or from a word below the function's own frame. The first holds the ctx.
  int16_t slot(size_t function, int word) const {
    const int frame_size = rewriting_.uses.frame_sizes.at(function);
    return static_cast<int16_t>(-((frame_size + kWord - 1) / kWord + 1 + word) * kWord);
  }
  bpf_insn save(size_t function, uint8_t from, int word = 0) const {
    return instruction(BPF_STX | BPF_MEM | BPF_DW, BPF_REG_10, from, slot(function, word));
  }
  bpf_insn restore(size_t function, uint8_t to, int word = 0) const {
    return instruction(BPF_LDX | BPF_MEM | BPF_DW, to, BPF_REG_10, slot(function, word));
  }

  // Closes the entry whose ticket is in r0, and leaves 0 there.
  Instructions close(const Call& call) {
    Instructions send{copy(BPF_REG_2, BPF_REG_0), restore(call.function, BPF_REG_1),
                      routine("stbpf__send_now")};
    if (code_.functions()[call.function].is_probe()) {
      need_context_.insert(call.function);
    } else if (call.helper != BPF_FUNC_perf_event_output) {
      send = {copy(BPF_REG_1, BPF_REG_0), routine("stbpf__send_later")};
      send_later_.insert(call.function);
    }
    return Instructions{copy(BPF_REG_1, BPF_REG_0), routine("stbpf__name_cgroup"),
                        copy(BPF_REG_1, BPF_REG_0),
                        set(BPF_REG_2, rewriting_.probe_ids.at(call.function)),
                        routine("stbpf__close_ticket")} +
           unless(BPF_JMP | BPF_JEQ, 0, send) + Instructions{kZeroResult};
  }

  // Leaves in r0 a ticket with room, or else 0 once the loss is counted.
  Instructions reserve(const Call& call) {
    return Instructions{routine("stbpf__reserve")} +
           unless(BPF_JMP | BPF_JGE, 1 << STBPF_TICKET_BITS, close(call));
  }

  // The verifier would refuse the stores to a room that is too large ever to be given.
  Instructions reserve_room(const Call& call) {
    const FlowValue& size = call.arguments[1];
    if (size.kind == FlowValue::number && static_cast<uint64_t>(size.offset) > STBPF_SENT_MAX) {
      return Instructions{routine("stbpf__reserve")} + close(call);
    }
    return reserve(call) + Instructions{copy(BPF_REG_1, BPF_REG_0), routine("stbpf__room_of")};
  }

  Instructions reserve_dynptr(const Call& call) {
    return Instructions{save(call.function, BPF_REG_2, 1), save(call.function, BPF_REG_4, 2)} +
           reserve(call) +
           Instructions{copy(BPF_REG_1, BPF_REG_0), restore(call.function, BPF_REG_2, 1),
                        restore(call.function, BPF_REG_3, 2), routine("stbpf__dynptr_to_room")};
  }

  // Gives the ticket of the reservation in r1.
  Instructions ticket_of(const Call& call) const {
    const bool is_dynptr = call.helper == BPF_FUNC_ringbuf_submit_dynptr ||
                           call.helper == BPF_FUNC_ringbuf_discard_dynptr;
    return (is_dynptr ? Instructions{routine("stbpf__release_dynptr"), copy(BPF_REG_1, BPF_REG_0)}
                      : number(BPF_REG_1, BPF_REG_1)) +
           Instructions{routine("stbpf__ticket_at")};
  }

  // The buffer is always empty.
  Instructions query(const Call& call) const {
    const auto buffer = rewriting_.buffers.find(symbol_in(object_, call.arguments[0]));
    const uint32_t size = buffer != rewriting_.buffers.end() ? buffer->second.size : 0;
    const uint32_t told = size != 0 ? size : STBPF_PACKET_FULL;
    return {kZeroResult, instruction(BPF_JMP | BPF_JNE | BPF_K, BPF_REG_2, 0, 1, BPF_RB_RING_SIZE),
            instruction(BPF_ALU | BPF_MOV | BPF_K, BPF_REG_0, 0, 0, static_cast<int32_t>(told))};
  }

  // The format's size is dropped. A call sets only the arguments that it has.
  Instructions print(const Call& call) const {
    Instructions result = number(BPF_REG_1, BPF_REG_1);
    for (uint8_t from = BPF_REG_3; from <= BPF_REG_5; ++from) {
      result = result + (call.arguments[from - BPF_REG_1].kind == FlowValue::unset
                             ? Instructions{set(from - 1, 0)}
                             : number(from - 1, from));
    }
    const bool has_list = call.helper == BPF_FUNC_trace_vprintk;
    return result + Instructions{routine(has_list ? "stbpf__print_list" : "stbpf__print")};
  }

  Instructions replace_buffer_call(const Call& call) {
    switch (call.helper) {
      case BPF_FUNC_perf_event_output:
        return Instructions{save(call.function, BPF_REG_1), copy(BPF_REG_1, BPF_REG_2)} +
               number(BPF_REG_2, BPF_REG_4) +
               Instructions{copy(BPF_REG_3, BPF_REG_5), routine("stbpf__copy_sent")} + close(call);
      case BPF_FUNC_ringbuf_output:
        return number(BPF_REG_2, BPF_REG_2) + Instructions{routine("stbpf__copy_sent")} +
               close(call);
      case BPF_FUNC_ringbuf_reserve: return reserve_room(call);
      case BPF_FUNC_ringbuf_reserve_dynptr: return reserve_dynptr(call);
      case BPF_FUNC_ringbuf_submit:
      case BPF_FUNC_ringbuf_submit_dynptr: return ticket_of(call) + close(call);
      case BPF_FUNC_ringbuf_query: return query(call);
      default:
        return ticket_of(call) +
               Instructions{copy(BPF_REG_1, BPF_REG_0), routine("stbpf__drop_ticket")};
    }
  }

  // Calls `helper`, and passes any error through `counter`.
  Instructions counting_errors(int32_t helper, std::string_view counter) const {
    // Before Linux 6.4, only the lower half of an error is sure to be set.
    return Instructions{instruction(BPF_JMP | BPF_CALL, 0, 0, 0, helper)} +
           unless(BPF_JMP32 | BPF_JSGE, 0, {copy(BPF_REG_1, BPF_REG_0), routine(counter)});
  }

  Instructions own_stack(const Call& call) const {
    const auto tag = rewriting_.stack_tags.find(symbol_in(object_, call.arguments[1]));
    if (tag == rewriting_.stack_tags.end()) {
      return {};
    }
    return {save(call.function, BPF_REG_3, 1),
            instruction_at(code_.functions()[call.function], call.index),
            copy(BPF_REG_1, BPF_REG_0),
            restore(call.function, BPF_REG_2, 1),
            set(BPF_REG_3, tag->second),
            routine("stbpf__own_stack")};
  }

  // Empty if the call stays.
  Instructions replacement_for(const Call& call) {
    if (is_buffer_call(object_, call)) {
      return replace_buffer_call(call);
    }
    if (object_.is_plain() && is_print_call(call)) {
      return print(call) + close(call);
    }
    if (object_.is_plain() && call.helper == BPF_FUNC_map_update_elem) {
      return counting_errors(call.helper, "stbpf__update_failed");
    }
    if (call.helper == BPF_FUNC_copy_from_user && rewriting_.kept_awake.contains(call.function)) {
      return counting_errors(BPF_FUNC_probe_read_user, "stbpf__read_failed");
    }
    return call.helper == BPF_FUNC_get_stackid ? own_stack(call) : Instructions();
  }

  // A buffer's layout goes wherever its map would have gone.
  void replace_maps(size_t function) {
    for (const auto& [index, symbol] : code_.functions()[function].references) {
      const auto buffer = rewriting_.buffers.find(object_.elf().symbols()[symbol].name);
      bpf_insn load = instruction_at(code_.functions()[function], index);
      if (buffer == rewriting_.buffers.end() || is_function_call(load)) {
        continue;
      }
      const uint64_t layout = buffer->second.layout.whole;
      load.imm = static_cast<int32_t>(layout);
      editor_.replace(linked(function), index, {load});
      editor_.replace(linked(function), index + 1,
                      {instruction(0, 0, 0, 0, static_cast<int32_t>(layout >> 32))});
    }
  }

  // After a tail call, it is another probe that ends the run.
  bool must_send_waiting(size_t probe) const {
    return !send_later_.empty() && !may_sleep(code_, rewriting_, probe) &&
           (code_.calls_helper(BPF_FUNC_tail_call) || reaches_any(code_, probe, send_later_));
  }

  void wrap_probe(size_t probe) {
    const Function& function = linked(probe);
    const bool sends_waiting = must_send_waiting(probe);
    if (sends_waiting || need_context_.contains(probe)) {
      editor_.add_prologue(function, {save(probe, BPF_REG_1)});
    }
    // The loader sets the result of each kind of probe where it matters.
    Instructions leave{kZeroResult, kExit};
    if (sends_waiting) {
      leave = Instructions{restore(probe, BPF_REG_1), routine("stbpf__send_waiting")} + leave;
      for (size_t index = 0; index < instruction_count(function); ++index) {
        if (instruction_at(function, index).code == kExit.code) {
          editor_.replace(function, index, leave);
        }
      }
    }
    if (rewriting_.tested.contains(probe)) {
      const char* test = may_sleep(code_, rewriting_, probe)       ? "stbpf__admits_sleeper"
                         : rewriting_.interruptive.contains(probe) ? "stbpf__admits_in_kernel"
                                                                   : "stbpf__admits";
      editor_.add_prologue(function, Instructions{copy(BPF_REG_6, BPF_REG_1), routine(test)} +
                                         unless(BPF_JMP32 | BPF_JNE, 0, leave) +
                                         Instructions{copy(BPF_REG_1, BPF_REG_6)});
    }
  }

  const ObjectFile& object_;
  const Code& code_;
  const Rewriting& rewriting_;
  CodeEditor& editor_;
  std::set<size_t> need_context_;  // probes that send packets in their own function
  std::set<size_t> send_later_;    // functions that leave that to the probe
};

}  // namespace

std::set<size_t> writers_in(const ObjectFile& object, const CodeUses& uses) {
  std::set<size_t> writers;
  for (const Call& call : uses.calls) {
    if (writes(object, call)) {
      writers.insert(call.function);
    }
  }
  return writers;
}

void check_writers(const ObjectFile& object, const Rewriting& rewriting) {
  const CodeUses& uses = rewriting.uses;
  const Code& code = object.code();
  const std::set<size_t> writers = writers_in(object, uses);
  const auto refuse = [&](size_t function, std::string_view fault, const char* remedy) {
    if (reaches_any(code, function, writers)) {
      throw Error(fmt::format("{}: {} {}, and the kernel keeps stbpf's buffers from such code",
                              object.name(), code.functions()[function].name, fault),
                  remedy);
    }
  };
  for (const size_t probe : uses.probes) {
    if (may_sleep(code, rewriting, probe)) {
      refuse(probe, "may sleep", "Take the .s off its section, or leave it out with --skip.");
    }
  }
  for (const Call& call : uses.calls) {
    if (call.helper == BPF_FUNC_timer_set_callback &&
        call.arguments[1].kind == FlowValue::function) {
      refuse(call.arguments[1].owner, "runs from a timer",
             "Send from a perf_event probe instead, or keep the result in a map for --summary.");
    }
  }
}

Linkage linkage_for(const ObjectFile& object, const Rewriting& rewriting) {
  Linkage linkage;
  if (object.is_plain()) {
    linkage.files.insert("plain");
  }
  if (!rewriting.buffers.empty() || !writers_in(object, rewriting.uses).empty()) {
    linkage.files.insert("buffers");
  }
  linkage.edits.emplace_back(
      [&object, &rewriting](CodeEditor& editor) { Rewriter(object, rewriting, editor).run(); });
  return linkage;
}

std::vector<uint8_t> image_to_verify(const ObjectFile& object, const CodeUses& uses) {
  std::vector<uint8_t> image(object.image().begin(), object.image().end());
  for (const Call& call : uses.calls) {
    if (object.is_plain() && is_print_call(call)) {
      const uint8_t* start = object.code().functions()[call.function].instructions.data();
      std::memcpy(&image[start - object.image().data() + call.index * sizeof(bpf_insn)],
                  &kZeroResult, sizeof(bpf_insn));
    }
  }
  return image;
}

}  // namespace stbpf
