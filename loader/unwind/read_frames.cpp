#include "loader/unwind/read_frames.h"

#include <dwarf.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "loader/machine/architecture.h"
#include "loader/unwind/go_frames.h"

namespace stbpf {
namespace {

constexpr size_t kMostSegments = 64;
constexpr size_t kLargestSymbolTable = size_t{32} * 1024 * 1024;
constexpr size_t kLargestBareFunction = size_t{32} * 1024;
// The C runtime's start-up functions lie within this of each other.
constexpr uint64_t kStartUpReach = 256;
constexpr uint64_t kVdsoReach = 8192;
constexpr uint64_t kLargestVdsoSymbolTable = 4096;
constexpr size_t kMostStartUpFunctions = 4;
constexpr uint64_t kMostPltEntries = 20'000;
constexpr uint64_t kLongestPreamble = 32;
constexpr uint64_t kLongestPadding = 64;
constexpr size_t kMostPaddings = 4096;
constexpr uint64_t kLargestCoarseFunction = uint64_t{1} * 1024 * 1024;
constexpr uint64_t kMostCoarseCode = uint64_t{128} * 1024 * 1024;
constexpr size_t kMostCoarseInstructions = kMostCoarseCode / 4;
constexpr size_t kMostCorrections = size_t{2} * 1024 * 1024;

// Less at the end of the file.
std::vector<uint8_t> read_part(int fd, uint64_t offset, size_t size) {
  std::vector<uint8_t> bytes(size);
  const ssize_t count = pread(fd, bytes.data(), size, static_cast<off_t>(offset));
  bytes.resize(std::max<ssize_t>(count, 0));
  return bytes;
}

std::vector<uint8_t> read_section(int fd, ElfFile& elf, const ElfFile::Section& section,
                                  bool& is_damaged) {
  std::vector<uint8_t> bytes;
  const bool fits = section.header.sh_size <= FrameSections::kLargest;
  if (fits && (section.header.sh_flags & SHF_COMPRESSED) == 0) {
    bytes = read_part(fd, section.header.sh_offset, section.header.sh_size);
    is_damaged |= bytes.size() != section.header.sh_size;
  } else if (fits && elf.inflate(section, FrameSections::kLargest)) {
    bytes.assign(section.bytes().begin(), section.bytes().end());
  } else {
    is_damaged = true;
  }
  return bytes;
}

// For a file with no section headers. The index's header says where the section starts, and a
// terminator ends it.
void find_eh_frame_by_index(int fd, const ElfFile& elf, FrameSections& sections) {
  const std::vector<GElf_Phdr> indexes = elf.program_headers(PT_GNU_EH_FRAME);
  const std::vector<uint8_t> header =
      indexes.empty() ? std::vector<uint8_t>() : read_part(fd, indexes[0].p_offset, 8);
  if (header.size() != 8 || header[1] != (DW_EH_PE_pcrel | DW_EH_PE_sdata4)) {
    return;
  }
  sections.eh_frame_address = indexes[0].p_vaddr + 4 + load<int32_t>(&header[4]);
  for (const GElf_Phdr& segment : elf.program_headers(PT_LOAD)) {
    if (const uint64_t skip = sections.eh_frame_address - segment.p_vaddr;
        skip < segment.p_filesz) {
      sections.eh_frame = read_part(fd, segment.p_offset + skip,
                                    std::min(segment.p_filesz - skip, FrameSections::kLargest));
      return;
    }
  }
}

// Compilers write about a tenth as much table as code.
bool has_little_eh_frame(const FrameSections& sections) {
  constexpr size_t kOfStartUpCode = 256;
  uint64_t code = 0;
  for (const ElfFile::Segment& segment : sections.code) {
    code += segment.size;
  }
  return sections.eh_frame.size() < kOfStartUpCode + code / 64;
}

FrameSections read_sections(const CodeFile& file, int fd, ElfFile& elf, const FileSearch& search) {
  FrameSections sections{
      .machine = machine_of_file(elf.machine()),
      .address_size = static_cast<uint8_t>(gelf_fsize(elf.get(), ELF_T_ADDR, 1, EV_CURRENT)),
      .code = elf.code_segments()};
  sections.code.resize(std::min(sections.code.size(), kMostSegments));
  sections.is_go = elf.section(".go.buildinfo") || elf.section(".note.go.buildid");
  if (const auto section = elf.section(".eh_frame")) {
    sections.eh_frame = read_section(fd, elf, *section, sections.is_damaged);
    sections.eh_frame_address = section->header.sh_addr;
  } else {
    find_eh_frame_by_index(fd, elf, sections);
  }
  // Go's says nothing of its frame pointer, and is wrong where it switches stacks.
  if (sections.is_go) {
    return sections;
  }
  if (const auto section = elf.section(".debug_frame")) {
    sections.debug_frame = read_section(fd, elf, *section, sections.is_damaged);
  } else if (has_little_eh_frame(sections)) {
    const Descriptor debug = search.debug_file(file, elf);
    ElfFile debug_elf(debug.get());
    if (const auto apart = debug_elf ? debug_elf.section(".debug_frame") : std::nullopt) {
      sections.debug_frame = read_section(debug.get(), debug_elf, *apart, sections.is_damaged);
    }
  }
  return sections;
}

// Finds the functions that have no table, and works out rules for them.
class BareFunctions {
 public:
  BareFunctions(int fd, const ElfFile& elf, const CallFrames& frames)
      : fd_(fd),
        elf_(elf),
        frames_(frames),
        analyzer_(frames.machine().make_analyzer(frames.machine())) {}

  std::vector<RuleRange> analyze(bool with_symbols) {
    const std::vector<ElfFile::Section> sections = elf_.sections();
    for (const ElfFile::Section& section : sections) {
      const uint32_t type = section.header.sh_type;
      if (section.name == ".init" || section.name == ".fini") {
        add(section.header.sh_addr, 0, section.header.sh_size, true);
      } else if (type == SHT_INIT_ARRAY || type == SHT_FINI_ARRAY) {
        add_start_up_functions(section.header);
      } else if (section.name.starts_with(".plt") || section.name == ".iplt") {
        add_plt(section);
      }
    }
    for (const ElfFile::Section& section : sections) {
      if (with_symbols &&
          (section.header.sh_type == SHT_SYMTAB || section.header.sh_type == SHT_DYNSYM) &&
          section.header.sh_size <= symbol_bytes_left_) {
        symbol_bytes_left_ -= section.header.sh_size;
        add_symbols(section);
      }
    }
    return std::move(ranges_);
  }

 private:
  void add(uint64_t address, uint64_t before, uint64_t after, bool is_stub) {
    const std::optional<uint64_t> entry = frames_.offset_of(address);
    if (!entry || analyzer_->is_spent() || frames_.covers(*entry) || after > kLargestBareFunction ||
        !entries_.insert(*entry).second) {
      return;
    }
    // What lies before it is of use only as far as that has no table either.
    uint64_t start = *entry;
    while (start != 0 && *entry - start < before && !frames_.covers(start - 1)) {
      --start;
    }
    uint64_t end = *entry + (before == 0 ? after : 1);
    while (end - *entry < after && !frames_.covers(end)) {
      ++end;
    }
    const std::vector<uint8_t> code = read_part(fd_, start, end - start);
    // A copy of the file that has only its tables reads as zeros.
    if (std::ranges::all_of(code, [](uint8_t byte) { return byte == 0; })) {
      return;
    }
    std::ranges::copy(analyzer_->analyze({code, start, *entry, is_stub}),
                      std::back_inserter(ranges_));
  }

  // The C runtime's own come first, but for those with a priority.
  void add_start_up_functions(const GElf_Shdr& array) {
    const size_t word = gelf_fsize(elf_.get(), ELF_T_ADDR, 1, EV_CURRENT);
    const std::vector<uint8_t> words =
        read_part(fd_, array.sh_offset, std::min(array.sh_size, kMostStartUpFunctions * word));
    for (size_t at = 0; at + word <= words.size(); at += word) {
      add(word == 4 ? load<uint32_t>(&words[at]) : load<uint64_t>(&words[at]), kStartUpReach,
          kStartUpReach, true);
    }
  }

  // lld and mold write no table for it, nor does any linker in a static program.
  void add_plt(const ElfFile::Section& section) {
    const uint64_t entry =
        section.header.sh_entsize == 8 || section.header.sh_addralign == 8 ? 8 : 16;
    const uint64_t size = frames_.machine().plt_piece != 0 ? frames_.machine().plt_piece : entry;
    for (uint64_t at = 0; at < section.header.sh_size && plt_entries_left_ != 0;
         at += size, --plt_entries_left_) {
      add(section.header.sh_addr + at, 0, std::min(size, section.header.sh_size - at), true);
    }
  }

  bool is_of_vdso(const ElfFile::Section& table, const GElf_Sym& symbol) const {
    const char* name = elf_strptr(elf_.get(), table.header.sh_link, symbol.st_name);
    const std::string_view text = name != nullptr ? name : "";
    return text.starts_with("__kernel_") || text.starts_with("__vdso_");
  }

  // A vDSO has symbols only for its entry points. arm64's has no table, and on some kernels the
  // 32-bit one of x86 has none for its C functions.
  void add_symbols(const ElfFile::Section& section) {
    const bool may_be_vdso = section.header.sh_size <= kLargestVdsoSymbolTable;
    Elf_Data* table = section.data();
    GElf_Sym symbol{};
    for (int index = 0; gelf_getsym(table, index, &symbol) != nullptr; ++index) {
      if (symbol.st_shndx == SHN_UNDEF || symbol.st_size == 0) {
        continue;
      }
      if (may_be_vdso && is_of_vdso(section, symbol)) {
        add(symbol.st_value, kVdsoReach, kVdsoReach, true);
      } else if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC) {
        add(symbol.st_value, 0, symbol.st_size, false);
      }
    }
  }

  int fd_;
  const ElfFile& elf_;
  const CallFrames& frames_;
  std::unique_ptr<CodeAnalyzer> analyzer_;
  std::set<uint64_t> entries_;
  std::vector<RuleRange> ranges_;
  uint64_t plt_entries_left_ = kMostPltEntries;
  size_t symbol_bytes_left_ = kLargestSymbolTable;
};

bool is_all_nops(Decoder& decoder, Bytes code, uint64_t start) {
  for (size_t at = 0; at < code.size();) {
    const std::optional<Instruction> next = decoder.decode(code, start, at);
    if (!next || !next->is_padding || !next->falls_through()) {
      return false;
    }
    at += next->size;
  }
  return !code.empty();
}

// A short hand-written function such as __memmove_chk runs on into the next, through padding that
// neither's table covers. The stack there is as the one leaves it and the other finds it.
std::vector<RuleRange> padding_rules(int fd, const ElfFile& elf, const CallFrames& frames) {
  const std::unique_ptr<Decoder> decoder =
      architecture_of(elf.machine(), frames.machine().word_size == 8)->decoder();
  const std::vector<CallFrames::Gap> gaps = frames.gaps_after(kLongestPreamble);
  std::vector<RuleRange> ranges;
  // In a static program, the C library comes last.
  for (const auto& [start, end] : std::span(gaps).last(std::min(gaps.size(), kMostPaddings))) {
    if (end - start > kLongestPadding ||
        !is_all_nops(*decoder, read_part(fd, start, end - start), start)) {
      continue;
    }
    if (const uint32_t rule = frames.find(end).rule;
        STBPF_RULE_KIND(rule) == STBPF_RULE_SP && rule == frames.find(start - 1).rule) {
      ranges.push_back({start, end, rule});
    }
  }
  return ranges;
}

std::vector<RuleRange> corrections(int fd, const CallFrames& frames) {
  std::vector<RuleRange> ranges;
  uint64_t code_left = kMostCoarseCode;
  size_t instructions_left = kMostCoarseInstructions;
  for (CoarseFunction& function : frames.coarse_functions()) {
    const uint64_t size = function.end - function.start;
    if (size <= std::min(kLargestCoarseFunction, code_left) && ranges.size() < kMostCorrections) {
      const std::vector<uint8_t> code = read_part(fd, function.start, size);
      code_left -= size;
      function.code = code;
      std::ranges::copy(frames.machine().refine(function, instructions_left),
                        std::back_inserter(ranges));
    }
  }
  return ranges;
}

}  // namespace

std::unique_ptr<CallFrames> read_call_frames(const CodeFile& file, int fd,
                                             const FileSearch& search) {
  ElfFile elf(fd);
  if (!elf || machine_of_file(elf.machine()) == nullptr) {
    return nullptr;
  }
  FrameSections sections = read_sections(file, fd, elf, search);
  const bool is_go = sections.is_go;
  auto frames = std::make_unique<CallFrames>(std::move(sections));
  if (frames->machine().refine != nullptr) {
    frames->correct(corrections(fd, *frames));
  }
  const std::vector<RuleRange> padding = padding_rules(fd, elf, *frames);
  frames->add(BareFunctions(fd, elf, *frames).analyze(!is_go));
  frames->add(padding);
  if (is_go) {
    frames->add(go_rules(elf, *frames));
  }
  return frames;
}

}  // namespace stbpf
