#pragma once

#include "formats/base/bytes.h"
#include "formats/schema/type.h"

struct btf;
struct btf_type;

namespace stbpf {

// Fills in the enumerators of `type`, which has its size, and whether it is signed or flags.
// `object` is the ELF file that the BTF came from, or empty.
void read_enumerators(Type& type, const btf* types, const btf_type* source, Bytes object);

}  // namespace stbpf
