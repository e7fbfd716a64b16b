#include "loader/object/source_lines.h"

#include <bpf/btf.h>
#include <linux/bpf.h>

#include <algorithm>

namespace stbpf {
namespace {

// libbpf keeps these two layouts to itself.
struct ExtensionHeader {
  uint32_t magic_and_version;
  uint32_t size;
  uint32_t functions_offset;
  uint32_t functions_size;
  uint32_t lines_offset;
  uint32_t lines_size;
};

struct SectionHeader {
  uint32_t name;
  uint32_t count;
};

Bytes part(Bytes whole, uint64_t offset, uint64_t size = UINT64_MAX) {
  whole = whole.subspan(std::min<uint64_t>(offset, whole.size()));
  return whole.first(std::min<uint64_t>(size, whole.size()));
}

}  // namespace

std::vector<SourceLine> source_lines(const ObjectFile& object) {
  const ElfImage::Section* extension = object.elf().section(".BTF.ext");
  if (extension == nullptr || extension->bytes.size() < sizeof(ExtensionHeader)) {
    return {};
  }
  const auto text_at = [&](uint32_t offset) {
    const char* text = btf__name_by_offset(object.types(), offset);
    return std::string_view(text != nullptr ? text : "");
  };
  const auto header = load<ExtensionHeader>(extension->bytes.data());
  Bytes rest =
      part(extension->bytes, uint64_t{header.size} + header.lines_offset, header.lines_size);
  const size_t stride = rest.size() >= sizeof(uint32_t) ? load<uint32_t>(rest.data()) : 0;
  rest = part(rest, sizeof(uint32_t));

  std::vector<SourceLine> lines;
  while (stride >= sizeof(bpf_line_info) && rest.size() >= sizeof(SectionHeader)) {
    auto [name, count] = load<SectionHeader>(rest.data());
    const ElfImage::Section* code = object.elf().section(text_at(name));
    for (rest = part(rest, sizeof(SectionHeader)); count != 0 && rest.size() >= stride; --count) {
      const auto info = load<bpf_line_info>(rest.data());
      if (code != nullptr && info.insn_off < code->bytes.size()) {
        lines.push_back({&code->bytes[info.insn_off], text_at(info.file_name_off),
                         BPF_LINE_INFO_LINE_NUM(info.line_col), text_at(info.line_off)});
      }
      rest = part(rest, stride);
    }
  }
  return lines;
}

}  // namespace stbpf
