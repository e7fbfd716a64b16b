#pragma once

struct btf;

namespace stbpf {

// libbpf checks only the framing of BTF. This checks that every name and type id is in range and
// that every chain of typedefs, qualifiers, pointers and arrays ends.
bool btf_holds_together(const btf* types);

}  // namespace stbpf
