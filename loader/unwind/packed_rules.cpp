#include "loader/unwind/packed_rules.h"

#include <dwarf.h>

#include <algorithm>

#include "loader/unwind/expression.h"

namespace stbpf {
namespace {

using Kind = Location::Kind;
using Offset = std::optional<int64_t>;

// The N of an expression that is a register plus N, and is then dereferenced if `loads`.
Offset offset_from(const Location& location, Kind kind, uint8_t number, bool loads = false) {
  DwarfReader reader(location.expression());
  if (location.kind != kind || reader.fixed<uint8_t>() != DW_OP_breg0 + number) {
    return std::nullopt;
  }
  const int64_t offset = reader.sleb();
  const bool fits = (!loads || reader.fixed<uint8_t>() == DW_OP_deref) && reader.empty() &&
                    !reader.failed() && offset == static_cast<int32_t>(offset);
  return fits ? Offset(offset) : std::nullopt;
}

// The N of a CFA that is a word more than what is stored at the stack pointer plus N. OpenSSL's
// assembly has these.
Offset stack_pointer_stored_at(Location cfa, const Machine& machine) {
  const Bytes bytes = cfa.expression();
  if (bytes.size() < 2 || bytes.last(2)[0] != DW_OP_plus_uconst ||
      bytes.back() != machine.word_size) {
    return std::nullopt;
  }
  cfa.expression_size -= 2;
  return offset_from(cfa, Kind::is_expression, machine.sp, true);
}

// Of a register that was saved this far below the place that slots count from.
Offset slot_at(int64_t distance, const Machine& machine) {
  const int64_t slot = distance / machine.word_size;
  const bool fits = distance % machine.word_size == 0 && slot > 0 && slot < STBPF_SLOT_LOST;
  return fits ? Offset(slot) : std::nullopt;
}

Offset slot_of(const Location& location, const Machine& machine, bool is_realigned) {
  if (location.kind == Kind::same || location.kind == Kind::undefined) {
    return location.kind == Kind::same ? 0 : STBPF_SLOT_LOST;
  }
  if (!is_realigned) {
    return location.kind == Kind::at_offset ? slot_at(-int64_t{location.offset}, machine)
                                            : std::nullopt;
  }
  const Offset offset = offset_from(location, Kind::at_expression, machine.fp);
  return offset ? slot_at(machine.word_size - *offset, machine) : offset;
}

uint32_t make_rule(stbpf_rule_kind kind, Offset fp, Offset base, Offset offset) {
  if (!fp || !base || !offset || *offset < 0 || *offset >= STBPF_RULE_OFFSET_LIMIT ||
      *offset % 4 != 0) {
    return STBPF_RULE_COMPLEX;
  }
  return STBPF_RULE(kind, *fp, *base, *offset);
}

uint32_t rule_from_register(const Location& cfa, Offset fp, Offset base) {
  if (cfa.offset < 0 || cfa.offset >= STBPF_REGISTER_OFFSET_LIMIT) {
    return STBPF_RULE_COMPLEX;
  }
  return make_rule(STBPF_RULE_REGISTER, fp, base,
                   STBPF_REGISTER_AND_OFFSET(cfa.number, cfa.offset));
}

// How far above the stack pointer a register is saved, said in either of two ways.
Offset place_in_signal_frame(const FrameRules& rules, uint8_t number, const Machine& machine) {
  const Location& saved = rules.registers[number];
  if (saved.kind == Kind::at_offset && rules.cfa.kind == Kind::is_register &&
      rules.cfa.number == machine.sp) {
    return int64_t{rules.cfa.offset} + saved.offset;
  }
  return offset_from(saved, Kind::at_expression, machine.sp);
}

uint32_t pack_signal_frame(const FrameRules& rules, const Machine& machine) {
  const Offset context = rules.registers[machine.sp].kind == Kind::same
                             ? offset_from(rules.cfa, Kind::is_expression, machine.sp, true)
                             : place_in_signal_frame(rules, machine.sp, machine);
  const auto is_at = [&](uint8_t number, int64_t offset) {
    return place_in_signal_frame(rules, number, machine) == *context + offset;
  };
  const bool is_usual = context && is_at(machine.pc, machine.signal_pc) &&
                        is_at(machine.fp, machine.signal_fp) &&
                        is_at(machine.base, machine.signal_base);
  return make_rule(STBPF_RULE_SIGNAL, 0, 0, is_usual ? context : std::nullopt);
}

uint32_t pack_with_cfa(const FrameRules& rules, const Location& cfa, const Machine& machine) {
  const Location& pc = rules.registers[machine.pc];
  const Offset stored_at = offset_from(cfa, Kind::is_expression, machine.fp, true);
  const Offset fp = slot_of(rules.registers[machine.fp], machine, stored_at.has_value());
  const Offset base = slot_of(rules.registers[machine.base], machine, stored_at.has_value());
  const bool from_sp = cfa.kind == Kind::is_register && cfa.number == machine.sp;
  if (pc.kind == Kind::is_register && pc.number < STBPF_REGISTERS && from_sp && fp == 0 &&
      base == 0) {
    return make_rule(STBPF_RULE_IN_REGISTER, 0, pc.number, cfa.offset);
  }
  if (pc.kind != Kind::at_offset || pc.offset != -machine.word_size) {
    return STBPF_RULE_COMPLEX;
  }
  if (stored_at) {
    return make_rule(STBPF_RULE_REALIGNED, fp, base, -*stored_at);
  }
  if (const Offset place = stack_pointer_stored_at(cfa, machine)) {
    return make_rule(STBPF_RULE_STORED, fp, base, *place + STBPF_STORED_BIAS);
  }
  // A frame with no size would be its own caller.
  if (cfa.kind != Kind::is_register || (from_sp && cfa.offset == 0)) {
    return STBPF_RULE_COMPLEX;
  }
  if (from_sp || cfa.number == machine.fp) {
    return make_rule(from_sp ? STBPF_RULE_SP : STBPF_RULE_FP, fp, base, cfa.offset);
  }
  if (cfa.number == machine.base) {
    return make_rule(STBPF_RULE_BASE, fp, base, cfa.offset);
  }
  return cfa.number < machine.pc ? rule_from_register(cfa, fp, base) : uint32_t{STBPF_RULE_COMPLEX};
}

uint32_t pack_cfa_alone(const Location& cfa, const Machine& machine) {
  if (const Offset place = offset_from(cfa, Kind::is_expression, machine.sp, true)) {
    return make_rule(STBPF_RULE_STORED, 0, 0, *place + STBPF_STORED_BIAS);
  }
  if (cfa.kind != Kind::is_register || cfa.number >= machine.pc) {
    return STBPF_RULE_COMPLEX;
  }
  if (cfa.number == machine.sp || cfa.number == machine.fp) {
    return make_rule(cfa.number == machine.sp ? STBPF_RULE_SP : STBPF_RULE_FP, 0, 0, cfa.offset);
  }
  return rule_from_register(cfa, 0, 0);
}

uint32_t pack_with_link_register(const FrameRules& rules, const Machine& machine) {
  const Location& cfa = rules.cfa;
  const Location& pc = rules.registers[machine.pc];
  const Location& fp = rules.registers[machine.fp];
  const bool with_fp = fp.kind == Kind::at_offset && pc.kind == Kind::at_offset &&
                       int64_t{fp.offset} + 8 == pc.offset;
  if (fp.kind != Kind::same && !with_fp) {
    return STBPF_RULE_COMPLEX;
  }
  const bool is_usual =
      cfa.kind == Kind::is_register && (cfa.number == machine.sp || cfa.number == machine.fp);
  if (pc.kind == Kind::is_register && pc.number != machine.base) {
    return is_usual && cfa.number == machine.sp && pc.number < machine.sp
               ? make_rule(STBPF_RULE_IN_REGISTER, 0, pc.number, cfa.offset)
               : uint32_t{STBPF_RULE_COMPLEX};
  }
  const uint32_t rule = pack_cfa_alone(cfa, machine);
  if (pc.kind == Kind::is_register || rule == STBPF_RULE_COMPLEX) {
    return rule;
  }
  if (pc.kind != Kind::at_offset) {
    return STBPF_RULE_COMPLEX;
  }
  const auto link =
      link_bits(-int64_t{pc.offset}, is_usual ? Offset(cfa.offset) : std::nullopt, with_fp);
  return link ? rule | STBPF_LINK_RULE(0, *link, 0) : uint32_t{STBPF_RULE_COMPLEX};
}

void unpack_link(uint32_t rule, const Machine& machine, FrameRules& rules) {
  if (STBPF_RULE_LINK(rule) == 0) {
    rules.registers[machine.pc] = {.kind = Kind::is_register, .number = machine.base};
    return;
  }
  const auto offset = static_cast<int32_t>(stbpf_return_place(0, rule, machine.word_size));
  rules.registers[machine.pc] = {.kind = Kind::at_offset, .offset = offset};
  if ((STBPF_RULE_LINK(rule) & STBPF_LINK_WITH_FP) != 0) {
    rules.registers[machine.fp] = {.kind = Kind::at_offset, .offset = offset - machine.word_size};
  }
}

Location location_of_slot(uint32_t slot, const Machine& machine) {
  if (slot == 0 || slot == STBPF_SLOT_LOST) {
    return {.kind = slot == 0 ? Kind::same : Kind::undefined};
  }
  return {.kind = Kind::at_offset, .offset = -static_cast<int32_t>(slot * machine.word_size)};
}

}  // namespace

uint32_t pack(const FrameRules& rules, const Machine& machine) {
  if (rules.registers[machine.pc].kind == Kind::undefined) {
    return STBPF_RULE_OUTERMOST;
  }
  if (rules.is_signal_frame) {
    return pack_signal_frame(rules, machine);
  }
  if (rules.registers[machine.sp].kind != Kind::same) {
    return STBPF_RULE_COMPLEX;
  }
  return machine.has_link_register ? pack_with_link_register(rules, machine)
                                   : pack_with_cfa(rules, rules.cfa, machine);
}

FrameRules unpack(uint32_t rule, const Machine& machine) {
  FrameRules rules;
  rules.cfa = {.kind = Kind::is_register,
               .number = STBPF_RULE_KIND(rule) == STBPF_RULE_FP ? machine.fp : machine.sp,
               .offset = static_cast<int32_t>(STBPF_RULE_OFFSET(rule))};
  if (STBPF_RULE_KIND(rule) == STBPF_RULE_SIGNAL) {
    rules.is_signal_frame = true;
    rules.registers.fill({.kind = Kind::undefined});
    // arm64's signal frame has all the registers in DWARF's order.
    for (int number = 0; machine.has_link_register && number < machine.sp; ++number) {
      rules.registers[number] = {.kind = Kind::at_offset,
                                 .offset = (number - machine.sp) * machine.word_size};
    }
    rules.registers[machine.sp] = {.kind = Kind::at_offset};
    rules.registers[machine.pc] = {.kind = Kind::at_offset, .offset = machine.signal_pc};
    rules.registers[machine.fp] = {.kind = Kind::at_offset, .offset = machine.signal_fp};
    rules.registers[machine.base] = {.kind = Kind::at_offset, .offset = machine.signal_base};
    return rules;
  }
  if (machine.has_link_register && rule != STBPF_RULE_OUTERMOST) {
    unpack_link(rule, machine, rules);
    return rules;
  }
  rules.registers[machine.pc] =
      location_of_slot(rule == STBPF_RULE_OUTERMOST ? STBPF_SLOT_LOST : 1, machine);
  rules.registers[machine.fp] = location_of_slot(STBPF_RULE_FP_SLOT(rule), machine);
  rules.registers[machine.base] = location_of_slot(STBPF_RULE_BASE_SLOT(rule), machine);
  return rules;
}

// Linkers write sp + word + ((pc & 15) >= N) * word.
bool varies_with_address(const FrameRules& rules, const Machine& machine) {
  constexpr size_t kSize = 11;
  const Bytes bytes = rules.cfa.expression();
  return rules.cfa.kind == Kind::is_expression && bytes.size() == kSize &&
         bytes[0] == DW_OP_breg0 + machine.sp && bytes[2] == DW_OP_breg0 + machine.pc &&
         bytes[4] == DW_OP_lit15 && bytes[5] == DW_OP_and && bytes[7] == DW_OP_ge &&
         bytes[9] == DW_OP_shl && bytes[10] == DW_OP_plus;
}

uint32_t pack_at(const FrameRules& rules, const Machine& machine, uint64_t address) {
  Registers registers;
  registers[machine.sp] = 0;
  registers[machine.pc] = address;
  const MaybeWord offset =
      evaluate(rules.cfa.expression(), machine, registers, [](uint64_t) { return MaybeWord(); });
  if (!offset || *offset >= STBPF_RULE_OFFSET_LIMIT) {
    return STBPF_RULE_COMPLEX;
  }
  FrameRules fixed = rules;
  fixed.cfa = {
      .kind = Kind::is_register, .number = machine.sp, .offset = static_cast<int32_t>(*offset)};
  return pack(fixed, machine);
}

}  // namespace stbpf
