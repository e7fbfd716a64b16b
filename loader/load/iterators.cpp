#include "loader/load/iterators.h"

#include <bpf/bpf.h>
#include <fmt/format.h>
#include <unistd.h>

#include <array>

#include "formats/base/file.h"
#include "loader/system/rights.h"

namespace stbpf {

std::string run_iterator(const bpf_link* link, std::string_view purpose) {
  const std::string failure = fmt::format("cannot {}", purpose);
  const Descriptor iterator(link != nullptr ? bpf_iter_create(bpf_link__fd(link)) : -1);
  if (!iterator) {
    throw kernel_error(failure);
  }
  std::string written;
  std::array<char, 4096> part{};
  for (ssize_t size = 0; (size = read(iterator.get(), part.data(), part.size())) != 0;) {
    if (size > 0) {
      written.append(part.data(), size);
    } else if (errno != EAGAIN && errno != EINTR) {  // it pauses after a million silent steps
      throw kernel_error(failure);
    }
  }
  return written;
}

}  // namespace stbpf
