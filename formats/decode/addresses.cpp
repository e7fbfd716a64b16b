#include "formats/decode/addresses.h"

namespace stbpf {

bool can_hold_addresses(const Schema& schema, uint16_t tag) {
  const size_t index = tag - size_t{STBPF_TAG_FIRST_EVENT};
  if (index >= schema.events.size() || schema.events[index].kind == EventKind::printf) {
    return tag == STBPF_TAG_STACK;
  }
  return schema.types[schema.events[index].type].extent.has_code();
}

}  // namespace stbpf
