#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

namespace stbpf {

// Keeps a large file that is written from front to back from filling the page cache.
//
// A flood would otherwise push the workload's own files out of it, and take new memory for every
// byte, which on a virtual machine can be slower than the disk. Another thread does the waiting, so
// where the disk is the slower the cache still takes up the difference.
class WriteBehind {
 public:
  // Call it after each write. It does nothing for a small file, or for what is no file.
  void wrote(int fd, size_t size) {
    if ((unseen_ += size) >= kStep) [[unlikely]] {
      step(fd);
    }
  }

 private:
  static constexpr uint64_t kStep = uint64_t{16} << 20;

  struct Progress {
    std::atomic<bool> working = false;
    std::atomic<uint64_t> written = 0;
    uint64_t dropped = 0;  // only the working thread uses it
  };

  void step(int fd);

  uint64_t unseen_ = 0;
  std::shared_ptr<Progress> progress_;
};

}  // namespace stbpf
