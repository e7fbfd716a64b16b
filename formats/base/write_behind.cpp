#include "formats/base/write_behind.h"

#include <fcntl.h>
#include <unistd.h>

#include <system_error>
#include <thread>

#include "formats/base/file.h"

namespace stbpf {
namespace {

// A smaller file stays in the cache, for whoever reads it next.
constexpr off_t kKept = off_t{64} << 20;

}  // namespace

void WriteBehind::step(int fd) {
  unseen_ = 0;
  const off_t end = lseek(fd, 0, SEEK_CUR);
  if (end < kKept) {
    return;
  }
  if (!progress_) {
    progress_ = std::make_shared<Progress>();
  }
  progress_->written = end;
  if (progress_->working.exchange(true)) {
    return;
  }
  const auto work = [progress = progress_](const Descriptor& file) {
    uint64_t& from = progress->dropped;
    for (from = from > progress->written ? 0 : from; from + kStep <= progress->written;
         from += kStep) {
      sync_file_range(
          file.get(), static_cast<off_t>(from), kStep,
          SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER);
      posix_fadvise(file.get(), static_cast<off_t>(from), kStep, POSIX_FADV_DONTNEED);
    }
    progress->working = false;
  };
  try {
    std::thread(work, Descriptor(fcntl(fd, F_DUPFD_CLOEXEC, 0))).detach();
  } catch (const std::system_error&) {
    // The kernel writes the file out in its own time.
    progress_->working = false;
  }
}

}  // namespace stbpf
