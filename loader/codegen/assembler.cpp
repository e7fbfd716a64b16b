#include "loader/codegen/assembler.h"

#include <algorithm>
#include <utility>

#include "loader/system/bpf_instructions.h"

namespace stbpf {
namespace {

// The verifier follows a million instructions, with those of routines at each call.
constexpr size_t kInstructionsMax = 100'000;
// Well below 2^15, since the kernel turns some instructions into several.
constexpr size_t kJumpMax = 20'000;

int size_code(uint32_t size) {
  switch (size) {
    case 1: return BPF_B;
    case 2: return BPF_H;
    case 4: return BPF_W;
    default: return BPF_DW;
  }
}

}  // namespace

UsageError too_large_for_probe() {
  return UsageError("the question is too large for a probe",
                    "Ask less at once, or record the events and ask it of the trace.");
}

void Assembler::add(int code, Reg to, Reg from, int32_t offset, int32_t value) {
  if (probe_.instructions.size() == kInstructionsMax || !std::in_range<int16_t>(offset)) {
    throw too_large_for_probe();
  }
  probe_.instructions.push_back(instruction(code, static_cast<uint8_t>(to),
                                            static_cast<uint8_t>(from),
                                            static_cast<int16_t>(offset), value));
}

void Assembler::copy(Reg to, Reg from) {
  if (to != from) {
    apply(BPF_MOV, to, from);
  }
}

void Assembler::set(Reg to, uint64_t value) {
  const auto low = static_cast<int32_t>(value);
  if (static_cast<int64_t>(value) == low) {
    apply(BPF_MOV, to, low);
    return;
  }
  add(kLoad64, to, Reg::r0, 0, low);
  add(0, Reg::r0, Reg::r0, 0, static_cast<int32_t>(value >> 32));
}

void Assembler::apply(int operation, Reg to, Reg operand) {
  add(BPF_ALU64 | operation | BPF_X, to, operand);
}

void Assembler::apply(int operation, Reg to, int32_t operand) {
  add(BPF_ALU64 | operation | BPF_K, to, Reg::r0, 0, operand);
}

void Assembler::negate(Reg value) {
  add(BPF_ALU64 | BPF_NEG, value);
}

void Assembler::swap_port(Reg value) {
  add(BPF_ALU | BPF_END | BPF_TO_BE, value, Reg::r0, 0, 16);
}

// A change to the byte order that it has already, which costs nothing.
void Assembler::as_number(Reg pointer) {
  add(BPF_ALU | BPF_END | BPF_TO_LE, pointer, Reg::r0, 0, 64);
}

void Assembler::load(Reg to, Slot from, uint32_t size) {
  add(BPF_LDX | BPF_MEM | size_code(size), to, from.base, from.offset);
}

void Assembler::store(Slot to, Reg value, uint32_t size) {
  add(BPF_STX | BPF_MEM | size_code(size), to.base, value, to.offset);
}

void Assembler::store(Slot to, int32_t value, uint32_t size) {
  add(BPF_ST | BPF_MEM | size_code(size), to.base, Reg::r0, to.offset, value);
}

void Assembler::point(Reg to, Slot at) {
  copy(to, at.base);
  if (at.offset != 0) {
    apply(BPF_ADD, to, at.offset);
  }
}

void Assembler::zero(Slot at, uint32_t size) {
  constexpr uint32_t kPlainMax = 1024;
  if (size > kPlainMax) {  // A read that fails leaves zeros.
    point(Reg::r1, at);
    set(Reg::r2, size);
    set(Reg::r3, 0);
    call(BPF_FUNC_probe_read_kernel);
    return;
  }
  for (uint32_t offset = 0; offset < size; offset += kWordSize) {
    store(at + offset, 0);
  }
}

void Assembler::call(std::string_view routine) {
  probe_.calls.emplace_back(probe_.instructions.size(), routine);
  add(BPF_JMP | BPF_CALL, Reg::r0, Reg{BPF_PSEUDO_CALL}, 0, -1);
}

void Assembler::call(bpf_func_id helper) {
  add(BPF_JMP | BPF_CALL, Reg::r0, Reg::r0, 0, helper);
}

void Assembler::exit() {
  add(BPF_JMP | BPF_EXIT, Reg::r0);
}

void Assembler::unless(int test, Reg value, int32_t operand, const std::function<void()>& body) {
  const size_t jump = probe_.instructions.size();
  add(BPF_JMP | test | BPF_K, value, Reg::r0, 0, operand);
  body();
  const size_t distance = probe_.instructions.size() - jump - 1;
  if (distance > kJumpMax) {
    throw too_large_for_probe();
  }
  probe_.instructions[jump].off = static_cast<int16_t>(distance);
}

AddedProbe Assembler::finish() && {
  return std::move(probe_);
}

Slot Frame::allocate(size_t size) {
  constexpr uint32_t kStackMax = 96;
  if (stack_ + whole_words(size) > kStackMax) {
    return allocate_scratch(size);
  }
  stack_ += whole_words(size);
  return {Reg::frame, -static_cast<int32_t>(stack_)};
}

Slot Frame::allocate_scratch(size_t size, size_t slack) {
  const Slot slot{kScratch, static_cast<int32_t>(scratch_) - kScratchBias};
  scratch_ += whole_words(size);
  scratch_size_ = std::max(scratch_size_, scratch_ + whole_words(slack));
  return slot;
}

}  // namespace stbpf
