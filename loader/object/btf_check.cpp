#include "loader/object/btf_check.h"

#include <bpf/btf.h>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>

namespace stbpf {
namespace {

constexpr int kChainLimit = 64;

// The one type that `type` is made from, if it is of such a kind.
std::optional<uint32_t> inner_type(const btf_type* type) {
  switch (btf_kind(type)) {
    case BTF_KIND_ARRAY: return btf_array(type)->type;
    case BTF_KIND_PTR:
    case BTF_KIND_TYPEDEF:
    case BTF_KIND_VOLATILE:
    case BTF_KIND_CONST:
    case BTF_KIND_RESTRICT:
    case BTF_KIND_FUNC:
    case BTF_KIND_FUNC_PROTO:
    case BTF_KIND_VAR:
    case BTF_KIND_DECL_TAG:
    case BTF_KIND_TYPE_TAG: return type->type;
    default: return std::nullopt;
  }
}

class Checker {
 public:
  explicit Checker(const btf* types) : types_(types) {}

  bool check(const btf_type* type) const {
    return has_name(*type) && chain_ends(type) && parts_in_range(type);
  }

 private:
  bool exists(uint32_t id) const { return id < btf__type_cnt(types_); }

  bool has_name(const auto& part) const {
    return btf__name_by_offset(types_, part.name_off) != nullptr;
  }

  bool chain_ends(const btf_type* type) const {
    for (int length = 0; length < kChainLimit; ++length) {
      const auto inner = inner_type(type);
      if (!inner || !exists(*inner)) {
        return !inner;
      }
      type = btf__type_by_id(types_, *inner);
    }
    return false;
  }

  bool parts_in_range(const btf_type* type) const {
    const auto all = [&](const auto* parts, auto holds) {
      return std::all_of(parts, parts + btf_vlen(type), holds);
    };
    const auto named = [&](const auto& part) { return has_name(part); };
    const auto typed = [&](const auto& part) { return has_name(part) && exists(part.type); };
    const auto declared = [&](const btf_var_secinfo& part) {
      return exists(part.type) && (btf_is_var(btf__type_by_id(types_, part.type)) ||
                                   btf_is_func(btf__type_by_id(types_, part.type)));
    };
    switch (btf_kind(type)) {
      case BTF_KIND_ARRAY: return exists(btf_array(type)->index_type);
      case BTF_KIND_STRUCT:
      case BTF_KIND_UNION: return all(btf_members(type), typed);
      case BTF_KIND_ENUM: return all(btf_enum(type), named);
      case BTF_KIND_ENUM64: return all(btf_enum64(type), named);
      case BTF_KIND_FUNC_PROTO: return all(btf_params(type), typed);
      case BTF_KIND_DATASEC: return all(btf_var_secinfos(type), declared);
      default: return true;
    }
  }

  const btf* types_;
};

}  // namespace

bool btf_holds_together(const btf* types) {
  const Checker checker(types);
  for (uint32_t id = 1; id < btf__type_cnt(types); ++id) {
    if (!checker.check(btf__type_by_id(types, id))) {
      return false;
    }
  }
  return true;
}

}  // namespace stbpf
