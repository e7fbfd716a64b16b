#include "loader/unwind/call_frames.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <algorithm>
#include <unordered_map>

#include "loader/unwind/packed_rules.h"

namespace stbpf {
namespace {

constexpr size_t kMostCommons = size_t{256} * 1024;
// They are run again for each function.
constexpr size_t kLongestInitialInstructions = 256;
constexpr uint64_t kLastOffset = UINT32_MAX - 2;
constexpr uint32_t kDamaged = STBPF_NO_RULE(STBPF_STATUS_BAD_UNWIND_INFO);
constexpr size_t kMostTrampolines = 16;
constexpr size_t kPltEntrySize = 16;
constexpr uint64_t kLargestPlt = uint64_t{4} * 1024 * 1024;

uint64_t read_encoded(DwarfReader& reader, uint8_t encoding, uint8_t address_size) {
  switch (encoding & 0x0f) {
    case DW_EH_PE_absptr:
      return address_size == 4 ? reader.fixed<uint32_t>() : reader.fixed<uint64_t>();
    case DW_EH_PE_uleb128: return reader.uleb();
    case DW_EH_PE_sleb128: return reader.sleb();
    case DW_EH_PE_udata2: return reader.fixed<uint16_t>();
    case DW_EH_PE_sdata2: return reader.fixed<int16_t>();
    case DW_EH_PE_udata4: return reader.fixed<uint32_t>();
    case DW_EH_PE_sdata4: return reader.fixed<int32_t>();
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8: return reader.fixed<uint64_t>();
    default: reader.fail(); return 0;
  }
}

}  // namespace

// Lists the functions of one section.
class CallFrames::SectionReader {
 public:
  SectionReader(CallFrames& frames, std::vector<uint8_t>& section, bool is_eh_frame)
      : frames_(frames), is_eh_frame_(is_eh_frame) {
    data_.d_buf = section.data();
    data_.d_size = section.size();
    identity_[EI_CLASS] = frames.sections_.address_size == 4 ? ELFCLASS32 : ELFCLASS64;
    identity_[EI_DATA] = std::endian::native == std::endian::little ? ELFDATA2LSB : ELFDATA2MSB;
  }

  // False if any of it is not valid.
  bool read() {
    bool is_sound = true;
    for (Dwarf_Off offset = 0, next = 0; offset < data_.d_size; offset = next) {
      Dwarf_CFI_Entry entry{};
      const int result = entry_at(offset, next, entry);
      if (result > 0 || next <= offset) {
        return is_sound && result > 0;
      }
      is_sound &= result == 0 && (dwarf_cfi_cie_p(&entry) || add_function(entry.fde));
    }
    return is_sound;
  }

 private:
  int entry_at(Dwarf_Off offset, Dwarf_Off& next, Dwarf_CFI_Entry& entry) {
    return dwarf_next_cfi(identity_.data(), &data_, is_eh_frame_, offset, &next, &entry);
  }

  std::optional<CommonInfo> read_common(const Dwarf_CIE& entry) const {
    const std::string_view letters = entry.augmentation;
    const Machine& machine = frames_.machine();
    if ((machine.has_link_register ? entry.return_address_register > machine.pc
                                   : entry.return_address_register != machine.pc) ||
        static_cast<size_t>(entry.initial_instructions_end - entry.initial_instructions) >
            kLongestInitialInstructions ||
        entry.code_alignment_factor - 1 >= UINT8_MAX || entry.data_alignment_factor < INT8_MIN ||
        entry.data_alignment_factor > INT8_MAX) {
      return std::nullopt;
    }
    CommonInfo common{{entry.initial_instructions, entry.initial_instructions_end},
                      static_cast<uint32_t>(entry.code_alignment_factor),
                      static_cast<int32_t>(entry.data_alignment_factor)};
    common.return_column = entry.return_address_register;
    common.pc_column = machine.pc;
    common.has_augmentation_size = letters.starts_with('z');
    DwarfReader data(common.has_augmentation_size
                         ? Bytes(entry.augmentation_data, entry.initial_instructions)
                         : Bytes());
    for (const char letter : letters.substr(common.has_augmentation_size ? 1 : 0)) {
      switch (letter) {
        case 'R': common.address_encoding = data.fixed<uint8_t>(); break;
        case 'L': data.fixed<uint8_t>(); break;
        case 'P': read_encoded(data, data.fixed<uint8_t>(), frames_.sections_.address_size); break;
        case 'S': common.is_signal_frame = true; break;
        case 'B':         // arm64's other key for signatures
        case 'G': break;  // and its tagged stacks
        default: data.fail();
      }
    }
    return data.failed() ? std::nullopt : std::optional(common);
  }

  std::optional<uint32_t> common_at(Dwarf_Off offset) {
    if (const auto known = known_.find(offset); known != known_.end()) {
      return known->second;
    }
    Dwarf_CFI_Entry entry{};
    Dwarf_Off next = 0;
    if (offset >= data_.d_size || known_.size() == kMostCommons || ++failures_ > kMostFailures) {
      return std::nullopt;
    }
    const bool is_common = entry_at(offset, next, entry) == 0 && dwarf_cfi_cie_p(&entry);
    const std::optional<CommonInfo> common = is_common ? read_common(entry.cie) : std::nullopt;
    if (!common) {
      return known_[offset] = std::nullopt;
    }
    --failures_;
    frames_.commons_.push_back(*common);
    return known_[offset] = frames_.commons_.size() - 1;
  }

  bool add_function(const Dwarf_FDE& entry) {
    const std::optional<uint32_t> index = common_at(entry.CIE_pointer);
    if (!index || entry.end < entry.start) {
      return false;
    }
    const CommonInfo& common = frames_.commons_[*index];
    const FrameSections& sections = frames_.sections_;
    DwarfReader reader({entry.start, entry.end});
    uint64_t address = read_encoded(reader, common.address_encoding, sections.address_size);
    const uint64_t size = read_encoded(reader, common.address_encoding, sections.address_size);
    if ((common.address_encoding & 0xf0) == DW_EH_PE_pcrel && is_eh_frame_) {
      address += sections.eh_frame_address + (entry.start - static_cast<uint8_t*>(data_.d_buf));
    } else if ((common.address_encoding & 0xf0) != 0) {
      return false;
    }
    reader.take(common.has_augmentation_size ? reader.uleb() : 0);
    address &= sections.address_size == 4 ? UINT32_MAX : UINT64_MAX;
    // A linker leaves the entries of the code that it discards, at address 0 or near it.
    const std::optional<uint64_t> start = frames_.offset_of(address);
    if (!reader.failed() && start && address != 0 && size != 0 && *start < kLastOffset &&
        size < kLastOffset - *start) {
      frames_.functions_.push_back({static_cast<uint32_t>(*start),
                                    static_cast<uint32_t>(*start + size), reader.rest().data(),
                                    static_cast<uint32_t>(reader.rest().size()), *index});
    }
    return !reader.failed();
  }

  // libdw may read the whole section to find that an entry is not valid.
  static constexpr size_t kMostFailures = 64;

  CallFrames& frames_;
  bool is_eh_frame_;
  Elf_Data data_{};
  std::array<unsigned char, EI_NIDENT> identity_{};
  std::unordered_map<Dwarf_Off, std::optional<uint32_t>> known_;
  size_t failures_ = 0;
};

// Rows in order, with no two alike in a row.
class CallFrames::RowList {
 public:
  explicit RowList(size_t most) : most_(most) {}

  void add(uint64_t start, uint32_t rule) {
    if (!rows_.empty() && rows_.back().start == start) {
      rows_.pop_back();
    }
    if (rows_.empty() || rows_.back().value != rule) {
      rows_.push_back({static_cast<uint32_t>(start), rule});
    }
  }

  bool is_full() const { return rows_.size() > most_; }
  std::vector<stbpf_row> take() { return is_full() ? std::vector<stbpf_row>() : std::move(rows_); }

  uint64_t plt_left = kLargestPlt;

 private:
  size_t most_;
  std::vector<stbpf_row> rows_;
};

CallFrames::CallFrames(FrameSections sections) : sections_(std::move(sections)) {
  sections_.is_damaged |= !SectionReader(*this, sections_.eh_frame, true).read();
  sections_.is_damaged |= !SectionReader(*this, sections_.debug_frame, false).read();
  sort_functions();
  cover_signal_trampolines();
}

// A handler returns to a trampoline's first byte, and a return address is looked up by the byte
// before it. Most tables start a byte early for that reason, but not all.
void CallFrames::cover_signal_trampolines() {
  std::vector<Function> before;
  for (const Function& function : functions_) {
    if (commons_[function.common_or_rule].is_signal_frame && function.start != 0 &&
        !covers(function.start - 1) && before.size() < kMostTrampolines) {
      before.push_back(function);
      before.back().end = before.back().start--;
    }
  }
  merge(before);
}

void CallFrames::merge(const std::vector<Function>& sorted) {
  if (!sorted.empty()) {
    const auto first = functions_.insert(functions_.end(), sorted.begin(), sorted.end());
    std::ranges::inplace_merge(functions_, first, {}, &Function::start);
    sort_functions();
  }
}

void CallFrames::sort_functions() {
  if (!std::ranges::is_sorted(functions_, {}, &Function::start)) {
    std::ranges::stable_sort(functions_, {}, &Function::start);
  }
  size_t kept = 0;
  for (const Function& function : functions_) {
    if (kept == 0 || functions_[kept - 1].end <= function.start) {
      functions_[kept++] = function;
    }
  }
  functions_.resize(kept);
  functions_.shrink_to_fit();
}

void CallFrames::add(std::span<const RuleRange> ranges) {
  std::vector<Function> added;
  for (const auto& [start, end, rule] : ranges) {
    const auto next = std::ranges::upper_bound(functions_, start, {}, &Function::end);
    const uint64_t limit = std::min(end, next == functions_.end() ? kLastOffset : next->start);
    if (start < limit) {
      added.push_back({.start = static_cast<uint32_t>(start),
                       .end = static_cast<uint32_t>(limit),
                       .common_or_rule = rule});
    }
  }
  std::ranges::stable_sort(added, {}, &Function::start);
  merge(added);
}

std::vector<CallFrames::Gap> CallFrames::gaps_after(uint64_t longest) const {
  std::vector<Gap> gaps;
  for (size_t next = 1; next < functions_.size(); ++next) {
    const Function& function = functions_[next - 1];
    if (function.end - function.start <= longest && function.end != functions_[next].start) {
      gaps.push_back({function.end, functions_[next].start});
    }
  }
  return gaps;
}

std::optional<CoarseFunction> CallFrames::as_coarse(const Function& function) const {
  CoarseFunction coarse{.start = function.start, .end = function.end, .frame = {}};
  RowReader row = rows_of(function);
  while (row.next()) {
    const FrameRules& rules = row.rules();
    const Location& pc = rules.registers[machine().pc];
    const bool is_saved = pc.kind == Location::Kind::at_offset;
    const FrameShape frame{rules.cfa.number == machine().fp, rules.cfa.offset,
                           is_saved ? -int64_t{pc.offset} : 0};
    if (rules.is_signal_frame || rules.cfa.kind != Location::Kind::is_register ||
        (!frame.from_fp && rules.cfa.number != machine().sp) ||
        (!is_saved && (pc.kind != Location::Kind::is_register || pc.number != machine().base)) ||
        (frame == FrameShape() && coarse.frame != FrameShape())) {
      return std::nullopt;
    }
    coarse.body = function.start + row.start();
    coarse.frame = frame;
  }
  const bool is_whole = function.start + row.end() == function.end;
  return is_whole && coarse.frame != FrameShape() ? std::optional(coarse) : std::nullopt;
}

std::vector<CoarseFunction> CallFrames::coarse_functions() const {
  std::vector<CoarseFunction> all;
  for (const Function& function : functions_) {
    if (const auto coarse = function.instructions != nullptr ? as_coarse(function) : std::nullopt) {
      all.push_back(*coarse);
    }
  }
  return all;
}

void CallFrames::correct(std::vector<RuleRange> ranges) {
  corrections_ = std::move(ranges);
  corrections_.shrink_to_fit();
}

std::span<const RuleRange> CallFrames::corrections_in(uint64_t start, uint64_t end) const {
  const auto first = std::ranges::upper_bound(corrections_, start, {}, &RuleRange::end);
  return {first, std::ranges::lower_bound(first, corrections_.end(), end, {}, &RuleRange::start)};
}

std::optional<uint64_t> CallFrames::offset_of(uint64_t address) const {
  for (const ElfFile::Segment& segment : sections_.code) {
    if (address - segment.address < segment.size) {
      return address - segment.address + segment.offset;
    }
  }
  return std::nullopt;
}

const CallFrames::Function* CallFrames::function_at(uint64_t offset) const {
  const auto found = std::ranges::upper_bound(functions_, offset, {}, &Function::end);
  return found != functions_.end() && found->start <= offset ? &*found : nullptr;
}

RowReader CallFrames::rows_of(const Function& function) const {
  return {commons_[function.common_or_rule],
          {function.instructions, function.instructions_size},
          function.end - function.start};
}

uint32_t CallFrames::rule_elsewhere() const {
  if (sections_.is_go) {
    return STBPF_RULE_GO;
  }
  return sections_.is_damaged ? kDamaged : STBPF_NO_RULE(STBPF_STATUS_NO_UNWIND_INFO);
}

CallFrames::Found CallFrames::find(uint64_t offset) const {
  const Function* function = function_at(offset);
  if (function == nullptr || function->instructions == nullptr) {
    const uint32_t rule = function == nullptr ? rule_elsewhere() : function->common_or_rule;
    return {rule, unpack(rule, machine())};
  }
  if (const auto corrections = corrections_in(offset, offset + 1); !corrections.empty()) {
    Found found{corrections[0].rule, unpack(corrections[0].rule, machine())};
    // While a frame is made or taken down, the caller's other registers may be in it or not.
    if (found.rules.cfa.offset != 0) {
      std::fill_n(found.rules.registers.begin(), machine().fp,
                  Location{.kind = Location::Kind::undefined});
    }
    return found;
  }
  for (RowReader row = rows_of(*function); row.next();) {
    if (offset - function->start < row.end()) {
      return {pack(row.rules(), machine()), row.rules()};
    }
  }
  return {kDamaged, {}};
}

void CallFrames::add_row(const RuleRange& row, RowList& rows) const {
  rows.add(row.start, row.rule);
  for (const auto& [start, end, rule] : corrections_in(row.start, row.end)) {
    rows.add(std::max(start, row.start), rule);
    if (end < row.end) {
      rows.add(end, row.rule);
    }
  }
}

void CallFrames::add_rows(const Function& function, RowList& rows) const {
  if (function.instructions == nullptr) {
    rows.add(function.start, function.common_or_rule);
    return;
  }
  RowReader row = rows_of(function);
  while (!rows.is_full() && row.next()) {
    const uint64_t start = function.start + row.start();
    const uint64_t size = row.end() - row.start();
    if (!varies_with_address(row.rules(), machine()) || size > rows.plt_left) {
      add_row({start, start + size, pack(row.rules(), machine())}, rows);
      continue;
    }
    rows.plt_left -= size;
    std::array<uint32_t, kPltEntrySize> entry{};
    for (uint64_t offset = start; offset < start + size; ++offset) {
      uint32_t& rule = entry[offset % kPltEntrySize];
      rule = rule != 0 ? rule : pack_at(row.rules(), machine(), offset);
      rows.add(offset, rule);
    }
  }
  if (function.start + row.end() < function.end) {
    rows.add(function.start + row.end(), kDamaged);
  }
}

std::vector<stbpf_row> CallFrames::rows(size_t most) const {
  RowList rows(most);
  rows.add(0, rule_elsewhere());
  for (auto function = functions_.begin(); function != functions_.end() && !rows.is_full();
       ++function) {
    add_rows(*function, rows);
    rows.add(function->end, rule_elsewhere());
  }
  return rows.take();
}

size_t CallFrames::memory() const {
  return sizeof *this + sections_.eh_frame.size() + sections_.debug_frame.size() +
         commons_.size() * sizeof(CommonInfo) + functions_.size() * sizeof(Function) +
         corrections_.size() * sizeof(RuleRange);
}

}  // namespace stbpf
