#pragma once

#include <string>
#include <vector>

#include "formats/base/bytes.h"
#include "loader/system/libbpf.h"

namespace stbpf {

// Runs an attached iterator to its end, and gives what it wrote. If that fails, or `link` is null,
// the error says "cannot `purpose`".
std::string run_iterator(const bpf_link* link, std::string_view purpose);

template <typename Item>
std::vector<Item> list_with_iterator(const bpf_link* link, std::string_view purpose) {
  const std::string written = run_iterator(link, purpose);
  std::vector<Item> items;
  for (size_t at = 0; at + sizeof(Item) <= written.size(); at += sizeof(Item)) {
    items.push_back(load<Item>(&as_bytes(written)[at]));
  }
  return items;
}

}  // namespace stbpf
