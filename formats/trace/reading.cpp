#include "formats/trace/reading.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include "formats/base/error.h"
#include "formats/base/units.h"

namespace stbpf {
namespace {

constexpr int kInputFlags = O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;

}  // namespace

void Reading::add_problem(std::string problem) {
  if (problems_.size() < kProblemsListedMax) {
    problems_.push_back(std::move(problem));
  } else {
    ++unlisted_;
  }
}

void Reading::add_damage(const Path& file, uint64_t offset, std::string_view what) {
  add_problem(fmt::format("{} is damaged at offset {}: {}", file.native(), offset, what));
}

std::vector<std::string> Reading::problems() const {
  std::vector<std::string> all = problems_;
  if (unlisted_ != 0) {
    all.push_back("and " + format_count(unlisted_, "more problem", "more problems"));
  }
  return all;
}

void Reading::count_bytes(uint64_t bytes) {
  done_ += bytes;
  if (handler_ && done_ - told_ >= 256 * kKiB) {
    told_ = done_;
    handler_(std::min(done_, total_), total_);
  }
}

std::shared_ptr<uint8_t[]> Reading::allocate(size_t size) {
  if (held_ + size > kHeldMax) {
    throw Error("putting the trace in order takes more than the limit of " + format_size(kHeldMax) +
                    " of memory",
                "Read a part of it at a time, with --cpu, --since or --until.");
  }
  held_ += size;
  return {new uint8_t[size], [this, size](const uint8_t* block) {
            held_ -= size;
            delete[] block;
          }};
}

OpenFile open_input(const Path& path) {
  Descriptor file(open(path.c_str(), kInputFlags));
  struct stat status {};
  if (!file || fstat(file.get(), &status) != 0) {
    throw system_error("cannot open " + path.string());
  }
  if (!S_ISREG(status.st_mode)) {
    throw Error(path.string() + " is not a regular file", "Name files that are on a disk.");
  }
  return {std::move(file), static_cast<uint64_t>(status.st_size)};
}

std::string start_of_file(const Path& path) {
  const Descriptor file(open(path.c_str(), kInputFlags));
  std::string start(256, '\0');
  start.resize(std::max<ssize_t>(pread(file.get(), start.data(), start.size(), 0), 0));
  return start;
}

uint64_t size_of_file(const Path& path) {
  std::error_code error;
  const uint64_t size = file_size(path, error);
  return error ? 0 : size;
}

}  // namespace stbpf
