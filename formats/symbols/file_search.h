#pragma once

#include <vector>

#include "formats/symbols/code_file.h"
#include "formats/symbols/elf_file.h"

namespace stbpf {

// Finds the files of a build on this machine's disks. Each is checked to be of that very build.
class FileSearch {
 public:
  // Each path is a file, or a directory that is laid out as /usr/lib/debug, as a copy of the
  // traced machine's root, or flat. Throws an Error if one does not exist.
  explicit FileSearch(std::vector<Path> paths);

  // The executable or library itself.
  Descriptor binary(const CodeFile& file) const;
  // A file with its full symbol table or its DWARF. `binary` may be empty.
  Descriptor debug_file(const CodeFile& file, const ElfFile& binary) const;
  // The supplement of the file that is open as `fd`, if it has one.
  Descriptor supplement(int fd) const;

 private:
  std::vector<Path> places_for(const CodeFile& file, const std::string& name) const;

  std::vector<Path> paths_;
};

// The symbols that Fedora and its relatives compress into a stripped file, or nothing.
Descriptor embedded_debug_file(const ElfFile& binary);

}  // namespace stbpf
