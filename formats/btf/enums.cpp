#include "formats/btf/enums.h"

#include <bpf/btf.h>
#include <dwarf.h>
#include <elfutils/libdw.h>

#include <algorithm>
#include <bit>
#include <memory>
#include <optional>
#include <set>

#include "formats/schema/schema.h"

namespace stbpf {
namespace {

// Values combine if they are single bits, with a few masks of those bits. A run such as 0, 1, 2
// is a list of choices.
bool look_like_flags(const std::vector<Enumerator>& enumerators) {
  std::set<uint64_t> values;
  uint64_t bits = 0;
  uint64_t all = 0;
  for (const Enumerator& enumerator : enumerators) {
    values.insert(enumerator.value);
    bits |= std::has_single_bit(enumerator.value) ? enumerator.value : 0;
    all |= enumerator.value;
  }
  const auto singles = static_cast<size_t>(std::popcount(bits));
  if (singles < 2 || all != bits) {
    return false;
  }
  const bool run = values.size() > 2 && *values.rbegin() - *values.begin() + 1 == values.size();
  return !run && values.size() - values.count(0) < 2 * singles;
}

// The enum that `die` describes, if it is the one whose lower halves `type` has.
std::optional<Type> read_if_same(Dwarf_Die& die, Type type) {
  Dwarf_Die child;
  size_t matched = 0;
  if (dwarf_tag(&die) != DW_TAG_enumeration_type || dwarf_child(&die, &child) != 0) {
    return std::nullopt;
  }
  do {
    const char* name = dwarf_diename(&child);
    Dwarf_Attribute attribute;
    Dwarf_Word value = 0;
    if (matched == type.enumerators.size() || name == nullptr ||
        dwarf_formudata(dwarf_attr(&child, DW_AT_const_value, &attribute), &value) != 0) {
      return std::nullopt;
    }
    Enumerator& enumerator = type.enumerators[matched++];
    if (enumerator.name != name || static_cast<uint32_t>(enumerator.value ^ value) != 0) {
      return std::nullopt;
    }
    enumerator.value = value;
    type.is_signed = dwarf_whatform(&attribute) == DW_FORM_sdata;
  } while (dwarf_siblingof(&child, &child) == 0);
  return matched == type.enumerators.size() ? std::optional(std::move(type)) : std::nullopt;
}

std::optional<Type> find_below(Dwarf_Die& parent, const Type& type, size_t depth) {
  Dwarf_Die die;
  if (depth == kTypeDepthMax || dwarf_child(&parent, &die) != 0) {
    return std::nullopt;
  }
  do {
    auto found = dwarf_tag(&die) == DW_TAG_enumeration_type ? read_if_same(die, type)
                                                            : find_below(die, type, depth + 1);
    if (found) {
      return found;
    }
  } while (dwarf_siblingof(&die, &die) == 0);
  return std::nullopt;
}

// BPF relocations keep their addends in place, so the DWARF of an object reads as it is.
std::optional<Type> find_in_dwarf(Bytes object, const Type& type) {
  std::string image(as_text(object));  // libelf wants memory that it could write to
  elf_version(EV_CURRENT);
  const std::unique_ptr<Elf, decltype(&elf_end)> elf(elf_memory(image.data(), image.size()),
                                                     elf_end);
  const std::unique_ptr<Dwarf, decltype(&dwarf_end)> dwarf(
      elf ? dwarf_begin_elf(elf.get(), DWARF_C_READ, nullptr) : nullptr, dwarf_end);
  Dwarf_CU* unit = nullptr;
  Dwarf_Die root;
  while (dwarf &&
         dwarf_get_units(dwarf.get(), unit, &unit, nullptr, nullptr, &root, nullptr) == 0) {
    if (std::optional<Type> found = find_below(root, type, 0)) {
      return found;
    }
  }
  return std::nullopt;
}

// Before version 15, clang writes the lower half of each value, and no sign.
void settle_doubt(Type& type, Bytes object) {
  const bool top_bit = std::ranges::any_of(
      type.enumerators, [](const Enumerator& each) { return (each.value >> 31) != 0; });
  if (!top_bit && type.size < sizeof(uint64_t)) {
    return;
  }
  if (std::optional<Type> found = find_in_dwarf(object, type)) {
    type = std::move(*found);
  } else if (type.size == sizeof(uint64_t)) {
    type.enumerators.clear();  // a number is better than a wrong name
  } else if (!look_like_flags(type.enumerators)) {
    type.is_signed = true;
    for (Enumerator& enumerator : type.enumerators) {
      enumerator.value = static_cast<int32_t>(enumerator.value);
    }
  }
}

}  // namespace

void read_enumerators(Type& type, const btf* types, const btf_type* source, Bytes object) {
  type.is_signed = btf_kflag(source);
  for (size_t index = 0; index < btf_vlen(source); ++index) {
    uint32_t name_offset = 0;
    uint64_t value = 0;
    if (btf_is_enum64(source)) {
      name_offset = btf_enum64(source)[index].name_off;
      value = btf_enum64_value(&btf_enum64(source)[index]);
    } else {
      const auto& narrow = btf_enum(source)[index];
      name_offset = narrow.name_off;
      value = type.is_signed ? int64_t{narrow.val} : int64_t{static_cast<uint32_t>(narrow.val)};
    }
    const char* name = btf__name_by_offset(types, name_offset);
    type.enumerators.push_back({std::string(up_to_nul(name ? name : "", kNameMax + 1)), value});
  }
  if (btf_is_enum(source) && !type.is_signed) {
    settle_doubt(type, object);
  }
  type.is_flags = look_like_flags(type.enumerators);
}

}  // namespace stbpf
