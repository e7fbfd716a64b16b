#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "formats/store/input_file.h"

namespace stbpf {

// Told how many bytes of how many have been read. It may throw, to stop the reading.
using ProgressHandler = std::function<void(uint64_t done, uint64_t total)>;

// What the readers of all the files of one job share. It outlives them and what they hand out.
class ReadContext {
 public:
  static constexpr size_t kProblemsListedMax = 100;
  // The floors in packets keep this to a few packets a lane.
  static constexpr uint64_t kHeldMax = uint64_t{4} << 30;

  // Notes something that keeps the result from being complete.
  void add_problem(std::string problem);
  // The same, for a place in a file.
  void add_damage(const Path& file, uint64_t offset, std::string_view what);
  std::vector<std::string> problems() const;

  // It gains the members of each archive that is opened.
  InputFiles& files() { return files_; }

  void on_progress(ProgressHandler handler) { handler_ = std::move(handler); }
  void expect_bytes(uint64_t bytes) { total_ += bytes; }
  void count_bytes(uint64_t bytes);

  // Uninitialised memory. Throws an Error if more than kHeldMax would be in use.
  std::shared_ptr<uint8_t[]> allocate(size_t size);

 private:
  InputFiles files_;
  std::vector<std::string> problems_;
  uint64_t unlisted_ = 0;
  ProgressHandler handler_;
  uint64_t total_ = 0;
  uint64_t done_ = 0;
  uint64_t told_ = 0;
  std::atomic<uint64_t> held_ = 0;  // any thread may free what it was given
};

}  // namespace stbpf
