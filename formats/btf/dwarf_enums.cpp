#include "formats/btf/dwarf_enums.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <memory>

#include "formats/schema/schema.h"

namespace stbpf {
namespace {

using Index = std::map<std::string, DwarfEnums::Whole>;

std::string key_of(const std::vector<Enumerator>& enumerators) {
  std::string key;
  for (const Enumerator& each : enumerators) {
    key += each.name + "=" + std::to_string(static_cast<uint32_t>(each.value)) + ",";
  }
  return key;
}

class EnumFinder {
 public:
  // No honest file has more entries than bytes, but sibling links can make a walk revisit them.
  explicit EnumFinder(size_t file_size) : steps_left_(file_size) {}

  void search(Dwarf_Die& parent, size_t depth) {
    if (dwarf_tag(&parent) == DW_TAG_enumeration_type) {
      add(parent);
    } else if (depth < kTypeDepthMax) {
      for_each_child(parent, [&](Dwarf_Die& child) { search(child, depth + 1); });
    }
  }

  Index take() { return std::move(index_); }

 private:
  template <typename Visit>
  void for_each_child(Dwarf_Die& parent, Visit visit) {
    Dwarf_Die child;
    for (int end = dwarf_child(&parent, &child); end == 0 && steps_left_ != 0;
         end = dwarf_siblingof(&child, &child)) {
      --steps_left_;
      visit(child);
    }
  }

  void add(Dwarf_Die& type) {
    DwarfEnums::Whole whole;
    for_each_child(type, [&](Dwarf_Die& child) {
      const char* name = dwarf_diename(&child);
      Dwarf_Attribute attribute;
      Dwarf_Word value = 0;
      if (name != nullptr &&
          dwarf_formudata(dwarf_attr(&child, DW_AT_const_value, &attribute), &value) == 0) {
        whole.enumerators.push_back({std::string(up_to_nul(name, kNameMax + 1)), value});
        whole.is_signed = dwarf_whatform(&attribute) == DW_FORM_sdata;
      }
    });
    const std::string key = key_of(whole.enumerators);
    index_.emplace(key, std::move(whole));
  }

  Index index_;
  size_t steps_left_;
};

// BPF relocations keep their addends in place, so the DWARF of an object reads as it is.
Index read_enums(Bytes object) {
  std::string image(as_text(object));  // libelf wants memory that it could write to
  elf_version(EV_CURRENT);
  const std::unique_ptr<Elf, decltype(&elf_end)> elf(elf_memory(image.data(), image.size()),
                                                     elf_end);
  const std::unique_ptr<Dwarf, decltype(&dwarf_end)> dwarf(
      elf ? dwarf_begin_elf(elf.get(), DWARF_C_READ, nullptr) : nullptr, dwarf_end);
  EnumFinder finder(object.size());
  Dwarf_CU* unit = nullptr;
  Dwarf_Die root;
  while (dwarf &&
         dwarf_get_units(dwarf.get(), unit, &unit, nullptr, nullptr, &root, nullptr) == 0) {
    // A unit of an unknown version has no root.
    if (root.addr != nullptr) {
      finder.search(root, 0);
    }
  }
  return finder.take();
}

}  // namespace

const DwarfEnums::Whole* DwarfEnums::find(const std::vector<Enumerator>& halves) {
  if (!by_halves_) {
    by_halves_ = read_enums(object_);
  }
  const auto found = by_halves_->find(key_of(halves));
  return found != by_halves_->end() ? &found->second : nullptr;
}

}  // namespace stbpf
