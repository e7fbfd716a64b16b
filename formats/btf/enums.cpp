#include "formats/btf/enums.h"

#include <bpf/btf.h>

#include <algorithm>
#include <bit>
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

// For an enum that an old clang may have cut short or left unsigned.
void settle_doubt(Type& type, DwarfEnums& dwarf) {
  const bool top_bit = std::ranges::any_of(
      type.enumerators, [](const Enumerator& each) { return (each.value >> 31) != 0; });
  if (!top_bit && type.size < sizeof(uint64_t)) {
    return;
  }
  if (const DwarfEnums::Whole* whole = dwarf.find(type.enumerators)) {
    type.enumerators = whole->enumerators;
    type.is_signed = whole->is_signed;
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

void read_enumerators(Type& type, const btf* types, const btf_type* source, DwarfEnums& dwarf) {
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
    settle_doubt(type, dwarf);
  }
  type.is_flags = look_like_flags(type.enumerators);
}

}  // namespace stbpf
