#pragma once

#include <optional>

#include "formats/symbols/elf_file.h"
#include "loader/unwind/frame_rules.h"

namespace stbpf {

// What a file says of its call frames. None of it is trusted.
struct FrameSections {
  static constexpr size_t kLargest = size_t{64} * 1024 * 1024;

  const Machine* machine = nullptr;
  uint8_t address_size = 8;
  std::vector<ElfFile::Segment> code{};
  std::vector<uint8_t> eh_frame{};
  uint64_t eh_frame_address = 0;
  std::vector<uint8_t> debug_frame{};
  bool is_go = false;
  bool is_damaged = false;  // a section could not be read, or is larger than kLargest
};

// How to unwind from each place in one file. Places are offsets in the file.
class CallFrames {
 public:
  struct Found {
    uint32_t rule = 0;  // an STBPF_RULE
    FrameRules rules;   // the same in full, unless the rule is to follow frame pointers
  };

  struct Gap {
    uint64_t start = 0;
    uint64_t end = 0;
  };

  explicit CallFrames(FrameSections sections);
  CallFrames(const CallFrames&) = delete;

  // Adds rules for code that has none yet.
  void add(std::span<const RuleRange> ranges);
  bool covers(uint64_t offset) const { return function_at(offset) != nullptr; }
  // The places with no rules that lie between a function of at most `longest` bytes and the next.
  std::vector<Gap> gaps_after(uint64_t longest) const;
  std::vector<CoarseFunction> coarse_functions() const;  // in order, and without their code
  // These take the place of what the tables say. They must be in order, and apart.
  void correct(std::vector<RuleRange> ranges);
  std::optional<uint64_t> offset_of(uint64_t address) const;

  const Machine& machine() const { return *sections_.machine; }
  Found find(uint64_t offset) const;
  // The whole table, from offset 0. Empty if it has more rows than `most`.
  std::vector<stbpf_row> rows(size_t most) const;
  size_t memory() const;

 private:
  struct Function {
    uint32_t start = 0;
    uint32_t end = 0;
    const uint8_t* instructions = nullptr;  // null if one rule holds throughout
    uint32_t instructions_size = 0;
    uint32_t common_or_rule = 0;
  };

  class SectionReader;
  class RowList;

  void sort_functions();
  void merge(const std::vector<Function>& sorted);
  void cover_signal_trampolines();
  const Function* function_at(uint64_t offset) const;
  RowReader rows_of(const Function& function) const;
  std::optional<CoarseFunction> as_coarse(const Function& function) const;
  std::span<const RuleRange> corrections_in(uint64_t start, uint64_t end) const;
  uint32_t rule_elsewhere() const;
  void add_row(const RuleRange& row, RowList& rows) const;
  void add_rows(const Function& function, RowList& rows) const;

  FrameSections sections_;
  std::vector<CommonInfo> commons_;
  std::vector<Function> functions_;  // by start, and apart
  std::vector<RuleRange> corrections_;
};

}  // namespace stbpf
