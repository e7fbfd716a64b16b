#pragma once

#include "formats/btf/dwarf_enums.h"
#include "formats/schema/type.h"

struct btf;
struct btf_type;

namespace stbpf {

// Fills in the enumerators of `type`, which has its size, and whether it is signed or flags.
void read_enumerators(Type& type, const btf* types, const btf_type* source, DwarfEnums& dwarf);

}  // namespace stbpf
