#include "loader/mappings/mapped_files.h"

#include <fmt/core.h>
#include <link.h>
#include <linux/fs.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "formats/base/clock.h"
#include "formats/symbols/elf_file.h"
#include "loader/mappings/sparse_copy.h"
#include "loader/system/kernel_time.h"

namespace stbpf {
namespace {

constexpr uint64_t kLargestVdso = uint64_t{1024} * 1024;

// An inode's number is reused as soon as its file has gone, and a file can be rewritten in place.
bool is_unchanged_since_mapped(int fd, const struct stat& status, const CodeMapping& mapping) {
  if (!mapping.time) {
    return true;
  }
  long generation = 0;
  if (mapping.generation != 0 && ioctl(fd, FS_IOC_GETVERSION, &generation) == 0 &&
      static_cast<uint32_t>(generation) != mapping.generation) {
    return false;
  }
  const FileStamp stamp = FileStamp::of(status);
  const uint64_t age = kernel_time() - *mapping.time;
  // Deleting a file counts as a change to its inode.
  return (status.st_nlink == 0 ? stamp.modified_ns : stamp.changed_ns) <=
         clock_ns(CLOCK_REALTIME) - age;
}

bool is_mapped_inode(int fd, Route route, const CodeMapping& mapping) {
  struct stat status {};
  if (fstat(fd, &status) != 0) {
    return false;
  }
  // On overlayfs and btrfs, stat() gives another device than the mapping has. That is let pass
  // only where the path is seen as the process sees it.
  const bool is_same = status.st_ino == mapping.inode &&
                       (status.st_dev == mapping.device || route != Route::other_path);
  return (is_same || (route == Route::map_files && !mapping.time)) &&
         is_unchanged_since_mapped(fd, status, mapping);
}

std::string alias_of(const struct stat& status, const std::string& path) {
  return fmt::format("on {} {}", status.st_dev,
                     CodeIdentity{.path = path, .stamp = FileStamp::of(status)}.key());
}

Descriptor copy_vdso(const CodeMapping& mapping) {
  const Descriptor memory = open_regular_file(process_directory(mapping.pid) / "mem");
  std::vector<uint8_t> image(std::min(mapping.end - mapping.start, kLargestVdso));
  if (pread(memory.get(), image.data(), image.size(), static_cast<off_t>(mapping.start)) !=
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

}  // namespace

std::string path_before_deletion(const std::string& path) {
  constexpr std::string_view kDeleted = " (deleted)";
  return path.substr(0, path.size() - (path.ends_with(kDeleted) ? kDeleted.size() : 0));
}

MappedFiles::File MappedFiles::identify(CodeMapping mapping, pid_t parent) {
  if (mapping.path == kVdsoPath) {
    return vdso(mapping);
  }
  // Perf's own names for memory, such as "//anon", start with two slashes.
  if (!mapping.path.starts_with('/') || mapping.path.starts_with("//")) {
    return nullptr;
  }
  mapping.path = path_before_deletion(mapping.path);
  File file = mapping.build_id.empty() ? by_inode(mapping, parent) : by_build_id(mapping, parent);
  file->seen_in(mapping);
  return file;
}

MappedFiles::File MappedFiles::by_build_id(const CodeMapping& mapping, pid_t parent) {
  CodeIdentity identity{.path = mapping.path, .build_id = mapping.build_id};
  if (File known = find(identity.key()); touch(known)) {
    return known;
  }
  FoundFile found =
      find_mapped_file(mapping, parent, [&](int fd, Route) { return identity.matches(fd); });
  identity.link_shift = ElfFile(found.descriptor.get()).link_shift();
  File file = intern(std::move(identity));
  hold(file, std::move(found), mapping);
  return file;
}

MappedFiles::File MappedFiles::by_inode(const CodeMapping& mapping, pid_t parent) {
  struct stat status {};
  // /proc lists the same few files again and again, and their mounts are in use while it does.
  if (!mapping.time &&
      stat((process_directory(mapping.pid) / link_in_map_files(mapping)).c_str(), &status) == 0) {
    if (File known = find(alias_of(status, mapping.path))) {
      return known;
    }
  }
  FoundFile found = find_mapped_file(
      mapping, parent, [&](int fd, Route route) { return is_mapped_inode(fd, route, mapping); });
  const int fd = found.descriptor.get();
  if (fstat(fd, &status) != 0) {
    return intern({.path = mapping.path});
  }
  const std::string alias = alias_of(status, mapping.path);
  File file = find(alias);
  if (!file) {
    // A compiler's scratch memory may be a large file, which must not be kept from being freed.
    if (!ElfFile(fd)) {
      return intern({.path = mapping.path});
    }
    file = intern(CodeIdentity::of(fd, mapping.path));
    known_[alias] = file;
  }
  if (!touch(file)) {
    hold(file, std::move(found), mapping);
  }
  return file;
}

// Every process of one width has the same vdso, but only a 32-bit process has the 32-bit one.
MappedFiles::File MappedFiles::vdso(const CodeMapping& mapping) {
  const bool is_narrow = sizeof(void*) == 8 && mapping.end <= uint64_t{1} << 32;
  File& file = is_narrow ? vdso32_ : vdso64_;
  if (!file) {
    Descriptor image = is_narrow ? copy_vdso(mapping) : copy_own_vdso();
    if (!ElfFile(image.get())) {
      return intern({.path = mapping.path});
    }
    file = intern(CodeIdentity::of(image.get(), mapping.path));
    file->hold_copy(std::move(image));
  }
  return file;
}

MappedFiles::File MappedFiles::find(const std::string& key) const {
  const auto found = known_.find(key);
  return found == known_.end() ? nullptr : found->second.lock();
}

MappedFiles::File MappedFiles::intern(CodeIdentity identity) {
  if (known_.size() >= sweep_at_) {
    std::erase_if(known_, [](const auto& entry) { return entry.second.expired(); });
    sweep_at_ = 2 * known_.size() + 1024;
  }
  std::weak_ptr<MappedFile>& known = known_[identity.key()];
  File file = known.lock();
  if (!file) {
    known = file = std::make_shared<MappedFile>(std::move(identity));
  }
  return file;
}

// False unless hold() has dealt with the file.
bool MappedFiles::touch(const File& file) {
  const auto place = places_in_held_.find(file.get());
  if (place == places_in_held_.end()) {
    return false;
  }
  held_.splice(held_.begin(), held_, place->second);
  return true;
}

void MappedFiles::hold(const File& file, FoundFile found, const CodeMapping& mapping) {
  if (!found.descriptor) {
    return;
  }
  uint64_t copied = 0;
  if (found.is_on_root_mount) {
    file->hold(std::move(found.descriptor));
  } else {
    // A process that was running already is likely to go on, and to lead to its files for as long.
    const uint64_t room =
        mapping.time ? limits_.copied_bytes / 2 : (limits_.copied_bytes - copied_bytes_) / 2;
    copied = copy(*file, found.descriptor.get(), room);
  }
  copied_bytes_ += copied;
  places_in_held_[file.get()] = held_.insert(held_.begin(), {file, copied});
  if (held_.size() > limits_.files) {
    release(std::prev(held_.end()));
  }
  for (auto next = held_.end(); copied_bytes_ > limits_.copied_bytes;) {
    if (const auto oldest = std::prev(next); oldest->copied_bytes != 0) {
      release(oldest);
    } else {
      next = oldest;
    }
  }
}

// Gives the bytes that it took. A file that is too large is looked for again when it is needed.
uint64_t MappedFiles::copy(MappedFile& file, int fd, uint64_t room) {
  SparseCopy parts(fd, {.dwarf = copy_dwarf_, .code = true});
  if (copy_dwarf_ && parts.size() > room) {
    parts = SparseCopy(fd, {.code = true});
  }
  if (parts.size() > room) {
    parts = SparseCopy(fd, {});
  }
  const uint64_t modified = FileStamp::of(fd).modified_ns;
  Descriptor made = parts.size() <= room ? parts.make() : Descriptor();
  // It may have been rewritten meanwhile.
  const CodeIdentity& identity = file.identity();
  if (!made || FileStamp::of(fd).modified_ns != modified ||
      (identity.build_id.empty() ? identity.stamp.modified_ns != modified
                                 : !identity.matches(made.get()))) {
    return 0;
  }
  file.hold_copy(std::move(made));
  return parts.size();
}

void MappedFiles::release(HeldList::iterator held) {
  held->file->release();
  copied_bytes_ -= held->copied_bytes;
  places_in_held_.erase(held->file.get());
  held_.erase(held);
}

}  // namespace stbpf
