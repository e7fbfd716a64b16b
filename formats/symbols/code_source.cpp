#include "formats/symbols/code_source.h"

#include <memory_resource>
#include <unordered_set>

#include "formats/base/units.h"
#include "formats/symbols/place_table.h"
#include "formats/symbols/region_cache.h"

namespace stbpf {
namespace {

// When the cache has this much, it starts again.
constexpr size_t kMostBytes = 64 * kMiB;
constexpr size_t kMostFiles = 4096;

class CachingSymbolizer final : public Symbolizer {
 public:
  explicit CachingSymbolizer(std::unique_ptr<CodeSource> source)
      : source_(std::move(source)), regions_(source_->history()) {}

  std::span<const Frame> name(const AddressSpace& where, uint64_t address,
                              bool is_return_address) override {
    const uint32_t pid = pid_of(where);
    const uint64_t back = is_return_address ? 1 : 0;
    address -= back;
    const Region& region = regions_.find(pid, where.time, address,
                                         [&] { return source_->find(pid, where.time, address); });
    if (!region.file) {
      return {&kUnknown, 1};
    }
    const uint64_t offset = address + region.shift;
    const auto* known = frames_[back].find(region.file.get(), offset);
    return known != nullptr ? *known : learn(region.file, offset, back);
  }

 private:
  static constexpr Frame kUnknown{};

  [[gnu::noinline]] std::span<const Frame> learn(const CodeFilePtr& file, uint64_t offset,
                                                 uint64_t back) {
    if (bytes_ > kMostBytes || files_.size() > kMostFiles) {
      forget();
    }
    const std::span<const Frame> found = source_->name(file, offset);
    const std::span<Frame> kept = copy(found, frame_memory_);
    for (Frame& frame : kept) {
      frame.symbol = keep(frame.symbol);
      frame.module = keep(frame.module);
      frame.file = keep(frame.file);
    }
    if (!kept.back().symbol.empty()) {
      kept.back().offset += back;
    }
    files_.insert(file);
    frames_[back].set(file.get(), offset, kept);
    bytes_ += kOverhead;
    return kept;
  }

  std::string_view keep(std::string_view text) {
    if (text.empty()) {
      return {};
    }
    if (const auto known = texts_.find(text); known != texts_.end()) {
      return *known;
    }
    bytes_ += kOverhead;
    return *texts_.emplace(copy<char>(text, text_memory_).data(), text.size()).first;
  }

  template <typename T>
  std::span<T> copy(std::span<const T> values, std::pmr::memory_resource& memory) {
    auto* room = static_cast<T*>(memory.allocate(values.size_bytes(), alignof(T)));
    std::uninitialized_copy(values.begin(), values.end(), room);
    bytes_ += values.size_bytes();
    return {room, values.size()};
  }

  void forget() {
    for (auto& table : frames_) {
      table.clear();
    }
    files_.clear();
    texts_.clear();
    frame_memory_.release();
    text_memory_.release();
    bytes_ = 0;
  }

  // Roughly what a table spends on each thing in it.
  static constexpr size_t kOverhead = 96;

  std::unique_ptr<CodeSource> source_;
  RegionCache regions_;
  std::array<PlaceTable<std::span<const Frame>>, 2> frames_;  // of instructions, and of calls
  std::unordered_set<CodeFilePtr> files_;
  std::unordered_set<std::string_view> texts_;
  std::pmr::monotonic_buffer_resource frame_memory_;
  std::pmr::monotonic_buffer_resource text_memory_;
  size_t bytes_ = 0;
};

}  // namespace

std::unique_ptr<Symbolizer> make_caching_symbolizer(std::unique_ptr<CodeSource> source) {
  return std::make_unique<CachingSymbolizer>(std::move(source));
}

}  // namespace stbpf
