#pragma once

#include <sys/stat.h>

#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "formats/base/file.h"

namespace stbpf {

inline constexpr std::string_view kVdsoPath = "[vdso]";

// These numbers are in trace files.
enum class CodeKind : uint8_t {
  elf = 1,
  kernel = 2,     // the kernel, or the module that `path` names; its offsets are addresses
  generated = 3,  // one function that the kernel made, such as a BPF program; `path` is its name
};

// What tells apart two files that have no build id.
struct FileStamp {
  uint64_t inode = 0;
  uint64_t size = 0;
  uint64_t modified_ns = 0;
  uint64_t changed_ns = 0;

  static FileStamp of(const struct stat& status);
  bool operator==(const FileStamp&) const = default;
};

// Which build of which file some code came from.
struct CodeIdentity {
  CodeKind kind = CodeKind::elf;
  std::string path{};      // as the process saw it
  std::string build_id{};  // raw bytes
  FileStamp stamp{};       // zeros if there is a build id, or if the file could not be opened
  // A linked address less its file offset. A debug file alone cannot tell this.
  std::optional<uint64_t> link_shift{};

  // Of the ELF file that is open as `fd`.
  static CodeIdentity of(int fd, std::string path);

  // Equal for equal identities only.
  std::string key() const;
};

// A file that holds code, and the ways to open it. Any thread may use it.
class CodeFile {
 public:
  explicit CodeFile(CodeIdentity identity) : identity_(std::move(identity)) {}

  const CodeIdentity& identity() const { return identity_; }

  // Keeps the file within reach after it is deleted or its mount namespace has gone.
  void hold(Descriptor file);
  void release() { hold({}); }
  bool held() const;
  // Notes the /proc directory of a process that maps the file, and its name in map_files there.
  void seen_in(Path process, std::string range);
  // The root directory of that process, or empty.
  Path root() const;

  // This very build, or nothing.
  Descriptor open() const;
  // The same, if it is at `path`.
  Descriptor open_at(const Path& path) const;

 private:
  bool is_same_build(int fd, bool is_held) const;

  CodeIdentity identity_;
  mutable std::mutex mutex_;
  Descriptor held_;
  Path process_;
  std::string range_;
};

using CodeFilePtr = std::shared_ptr<const CodeFile>;

// Opens a path that someone else chose: nothing if it is a device, a pipe or missing.
Descriptor open_regular_file(const Path& path);

// An anonymous file that holds `contents`, or nothing.
Descriptor file_in_memory(Bytes contents);

// A copy of the vdso that the process with this /proc directory has at `address`, or nothing.
Descriptor copy_vdso(const Path& process, uint64_t address, uint64_t size);
Descriptor copy_own_vdso();

}  // namespace stbpf
