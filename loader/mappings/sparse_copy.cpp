#include "loader/mappings/sparse_copy.h"

#include <elfutils/libdw.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include <algorithm>

#include "formats/symbols/code_file.h"

namespace stbpf {
namespace {

bool is_needed(const ElfFile::Section& section, bool with_dwarf) {
  const auto starts = [&](std::string_view prefix) { return section.name.starts_with(prefix); };
  switch (section.header.sh_type) {
    case SHT_SYMTAB:
    case SHT_DYNSYM:
    case SHT_STRTAB:
    case SHT_NOTE:
    case SHT_RELA: return true;
    default:
      return starts(".eh_frame") || starts(".plt") || starts(".init") || starts(".fini") ||
             starts(".go.buildinfo") || starts(".gnu_debug") ||
             section.name.ends_with("debug_frame") ||
             (with_dwarf && (starts(".debug_") || starts(".zdebug_")));
  }
}

// LLVM's tables for arm64 count in bytes, where GCC's count in instructions.
bool may_have_coarse_tables(const ElfFile& elf, const GElf_Ehdr& header) {
  constexpr uint64_t kLargestTable = uint64_t{64} * 1024 * 1024;
  const auto section = header.e_machine == EM_AARCH64 ? elf.section(".eh_frame") : std::nullopt;
  Elf_Data* table = section && section->header.sh_size <= kLargestTable ? section->data() : nullptr;
  Dwarf_CFI_Entry entry{};
  for (Dwarf_Off at = 0; table != nullptr && table->d_buf != nullptr &&
                         dwarf_next_cfi(header.e_ident, table, true, at, &at, &entry) == 0;) {
    if (dwarf_cfi_cie_p(&entry) && entry.cie.code_alignment_factor == 1) {
      return true;
    }
  }
  return false;
}

bool copy_part(int from, int to, uint64_t offset, uint64_t size) {
  auto next = static_cast<off_t>(offset);
  const auto end = static_cast<off_t>(offset + size);
  lseek(to, next, SEEK_SET);
  while (next < end) {
    if (sendfile(to, from, &next, end - next) <= 0) {
      return false;
    }
  }
  return true;
}

}  // namespace

SparseCopy::SparseCopy(int fd, Extras extras) : fd_(fd), file_size_(FileStamp::of(fd).size) {
  const ElfFile elf(fd);
  const std::vector<ElfFile::Section> sections = elf.sections();
  GElf_Ehdr header{};
  if (sections.size() < 2 || gelf_getehdr(elf.get(), &header) == nullptr) {
    add(0, file_size_);
    return;
  }
  add(0, sizeof header);
  add(header.e_phoff, uint64_t{header.e_phnum} * header.e_phentsize);
  add(header.e_shoff, sections.size() * header.e_shentsize);
  // Go keeps its own tables among its data.
  const bool needs_data = elf.section(".go.buildinfo") && (extras.dwarf || !elf.section(".symtab"));
  const bool needs_code = extras.code && may_have_coarse_tables(elf, header);
  for (size_t index = 1; index < sections.size(); ++index) {
    const GElf_Shdr& section = sections[index].header;
    const bool is_data = (section.sh_flags & (SHF_ALLOC | SHF_EXECINSTR)) == SHF_ALLOC;
    if (section.sh_type != SHT_NOBITS &&
        (is_needed(sections[index], extras.dwarf) || (needs_data && is_data) ||
         (needs_code && (section.sh_flags & SHF_EXECINSTR) != 0))) {
      add(section.sh_offset, section.sh_size);
    } else {
      stripped_.push_back(header.e_shoff + index * header.e_shentsize);
    }
  }
}

void SparseCopy::add(uint64_t offset, uint64_t size) {
  if (offset < file_size_) {
    parts_.push_back({offset, std::min(size, file_size_ - offset)});
    // A part may touch a page more than it fills.
    size_ += std::min<uint64_t>(parts_.back().size + getpagesize(), UINT64_MAX - size_);
  }
}

Descriptor SparseCopy::make() const {
  Descriptor copy = file_in_memory({});
  const auto copy_one = [&](const Part& part) {
    return copy_part(fd_, copy.get(), part.offset, part.size);
  };
  const auto strip = [&](uint64_t header) {
    const Elf64_Word type = SHT_NOBITS;
    const auto place = static_cast<off_t>(header + offsetof(Elf64_Shdr, sh_type));
    return pwrite(copy.get(), &type, sizeof type, place) == sizeof type;
  };
  const bool is_whole = ftruncate(copy.get(), static_cast<off_t>(file_size_)) == 0 &&
                        std::ranges::all_of(parts_, copy_one) &&
                        std::ranges::all_of(stripped_, strip);
  return is_whole ? std::move(copy) : Descriptor();
}

}  // namespace stbpf
