#include "formats/symbols/code_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include "formats/symbols/elf_file.h"

namespace stbpf {
namespace {

constexpr uint64_t kLargestVdso = uint64_t{1024} * 1024;

uint64_t nanoseconds(const timespec& time) {
  return static_cast<uint64_t>(time.tv_sec) * 1'000'000'000 + time.tv_nsec;
}

FileStamp stamp_of(int fd) {
  struct stat status {};
  return fstat(fd, &status) == 0 ? FileStamp::of(status) : FileStamp{};
}

}  // namespace

FileStamp FileStamp::of(const struct stat& status) {
  return {status.st_ino, static_cast<uint64_t>(status.st_size), nanoseconds(status.st_mtim),
          nanoseconds(status.st_ctim)};
}

CodeIdentity CodeIdentity::of(int fd, std::string path) {
  const ElfFile elf(fd);
  CodeIdentity identity{
      .path = std::move(path), .build_id = elf.build_id(), .link_shift = elf.link_shift()};
  if (identity.build_id.empty()) {
    identity.stamp = stamp_of(fd);
  }
  return identity;
}

std::string CodeIdentity::key() const {
  return fmt::format("{} {} {} {} {} {} {}{}", static_cast<int>(kind), stamp.inode, stamp.size,
                     stamp.modified_ns, stamp.changed_ns, build_id.size(), build_id, path);
}

void CodeFile::hold(Descriptor file) {
  const std::lock_guard lock(mutex_);
  held_ = std::move(file);
}

bool CodeFile::held() const {
  const std::lock_guard lock(mutex_);
  return static_cast<bool>(held_);
}

void CodeFile::seen_in(Path process, std::string range) {
  const std::lock_guard lock(mutex_);
  process_ = std::move(process);
  range_ = std::move(range);
}

Path CodeFile::root() const {
  const std::lock_guard lock(mutex_);
  return process_.empty() ? Path() : process_ / "root";
}

bool CodeFile::is_same_build(int fd, bool is_held) const {
  if (!identity_.build_id.empty()) {
    return ElfFile(fd).build_id() == identity_.build_id;
  }
  FileStamp stamp = stamp_of(fd);
  if (is_held) {
    // Deleting or renaming the file changes this time, and an open inode cannot be reused.
    stamp.changed_ns = identity_.stamp.changed_ns;
  }
  return identity_.stamp.size != 0 && stamp == identity_.stamp;
}

Descriptor CodeFile::open_at(const Path& path) const {
  Descriptor file = open_regular_file(path);
  return file && is_same_build(file.get(), false) ? std::move(file) : Descriptor();
}

Descriptor CodeFile::open() const {
  Descriptor file;
  std::vector<Path> places{identity_.path};
  {
    const std::lock_guard lock(mutex_);
    if (held_) {
      file = Descriptor(fcntl(held_.get(), F_DUPFD_CLOEXEC, 0));
    }
    if (!process_.empty()) {
      places.push_back(process_ / "root" / places[0].relative_path());
      places.push_back(process_ / "map_files" / range_);
    }
  }
  if (!file && identity_.path == kVdsoPath) {
    file = copy_own_vdso();
  }
  if (file && is_same_build(file.get(), true)) {
    return file;
  }
  for (const Path& place : places) {
    if (Descriptor found = open_at(place)) {
      return found;
    }
  }
  return {};
}

Descriptor open_regular_file(const Path& path) {
  // Merely opening a device can have an effect, so look first. The flags cover a swap in between.
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) {
    return {};
  }
  Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
  if (!file || fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode)) {
    return {};
  }
  return file;
}

Descriptor file_in_memory(Bytes contents) {
  Descriptor file(memfd_create("stbpf-code", MFD_CLOEXEC));
  if (file && write(file.get(), contents.data(), contents.size()) != std::ssize(contents)) {
    file.reset();
  }
  return file;
}

Descriptor copy_vdso(const Path& process, uint64_t address, uint64_t size) {
  const Descriptor memory = open_regular_file(process / "mem");
  std::vector<uint8_t> image(std::min(size, kLargestVdso));
  if (pread(memory.get(), image.data(), image.size(), static_cast<off_t>(address)) !=
      std::ssize(image)) {
    return {};
  }
  return file_in_memory(image);
}

Descriptor copy_own_vdso() {
  const auto* header = reinterpret_cast<const ElfW(Ehdr)*>(getauxval(AT_SYSINFO_EHDR));
  if (header == nullptr) {
    return {};
  }
  // The section headers end the image.
  return file_in_memory({reinterpret_cast<const uint8_t*>(header),
                         header->e_shoff + size_t{header->e_shnum} * header->e_shentsize});
}

}  // namespace stbpf
