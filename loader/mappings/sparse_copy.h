#pragma once

#include <vector>

#include "formats/symbols/elf_file.h"

namespace stbpf {

// The parts of an ELF file that names and unwinding need. A copy of them in memory can stand in for
// the file: each part keeps its offset, and the other sections are marked as stripped.
class SparseCopy {
 public:
  struct Extras {
    bool dwarf = false;
    bool code = false;  // if the unwind tables may have to be corrected from it
  };

  // `fd` stays open until make() has been called.
  SparseCopy(int fd, Extras extras);

  // The memory that the copy would take.
  uint64_t size() const { return size_; }
  // Nothing if the file cannot be read.
  Descriptor make() const;

 private:
  struct Part {
    uint64_t offset = 0;
    uint64_t size = 0;
  };

  void add(uint64_t offset, uint64_t size);

  int fd_;
  uint64_t file_size_;
  uint64_t size_ = 0;
  std::vector<Part> parts_;
  std::vector<uint64_t> stripped_;  // where their section headers are
};

}  // namespace stbpf
