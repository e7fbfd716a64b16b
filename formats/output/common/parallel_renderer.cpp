#include "formats/output/common/parallel_renderer.h"

#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <system_error>
#include <thread>

#include "formats/base/units.h"
#include "formats/output/common/entry_copies.h"

namespace stbpf {
namespace {

// By then the limit is the one thread that reads, or the one file that is written.
constexpr size_t kMostThreads = 16;
// The lead writes this many entries itself at the start, and after any that it cannot hand out.
constexpr size_t kLeadsShare = 4 * EntryCopies::kMostEntries;
// The oldest part writes its text at this size, while it is in the cache.
constexpr size_t kWorthWriting = 128 * kKiB;
// Any other with this much waits for its turn before it makes more. The largest stretches of real
// traces make less.
constexpr size_t kMostText = 12 * kMiB;

struct Part {
  EntryCopies entries;
  std::unique_ptr<EntryStream> stretch;  // follows them
  TextBuffer text;
  bool needs_new_line = false;
  bool is_begun = false;  // some of its text has been written
  bool is_made = false;
};

// What one thread makes parts with.
struct Maker {
  std::vector<std::unique_ptr<Symbolizer>> symbolizers;
  std::vector<Source> sources;
  std::unique_ptr<PartRenderer> renderer;
  std::optional<uint64_t> part;  // the number of the one in hand
};

// Ends a thread's work because another's has failed.
struct Abandoned {};

// The caller's thread fills a ring of parts. When the ring is full it makes a part
// itself. Whichever thread has made the oldest part writes it, and any that were waiting for it.
class ParallelRenderer final : public Renderer {
 public:
  ParallelRenderer(MakePartRenderer make, const RenderOptions& options,
                   std::span<const Source> sources, Output output)
      : make_(make),
        options_(options),
        sources_(sources.begin(), sources.end()),
        lead_(make(options, sources, std::move(output))) {}

  ~ParallelRenderer() override { stop_helpers(); }

  void write(std::span<const Entry> entries) override {
    if (!lead_->is_worth_copying(entries) || !lead_->stands_alone(entries)) {
      catch_up();
      leads_share_ = kLeadsShare;
    }
    if (leads_share_ != 0 || !has_makers()) {
      leads_share_ -= std::min(leads_share_, entries.size());
      lead_->write(entries);
      return;
    }
    while (!entries.empty()) {
      EntryCopies& open = part(filled_).entries;
      entries = open.add(entries);
      if (open.full()) {
        hand_out();
      }
    }
  }

  bool write_from(EntryStream& stream) override {
    std::unique_ptr<EntryStream> stretch = stream.cut();
    if (!stretch) {
      return Renderer::write_from(stream);
    }
    if (has_makers()) {
      leads_share_ = 0;
      part(filled_).stretch = std::move(stretch);
      hand_out();
    } else {
      leave_to_lead(*stretch);
    }
    return true;
  }

  void flush() override {
    catch_up();
    lead_->flush();
  }

  RenderNotes finish() override {
    catch_up();
    stop_helpers();
    RenderNotes notes = lead_->finish();
    for (const Maker& maker : makers_) {
      notes.undecoded_records += maker.renderer->finish().undecoded_records;
    }
    return notes;
  }

 private:
  using Lock = std::unique_lock<std::mutex>;

  Part& part(uint64_t number) { return *parts_[number % parts_.size()]; }

  bool has_makers() {
    if (!std::exchange(has_tried_makers_, true) && add_maker()) {
      parts_.resize(threads() + 4);
      std::ranges::generate(parts_, [] { return std::make_unique<Part>(); });
    }
    return !makers_.empty();
  }

  size_t threads() const { return std::min(options_.threads, kMostThreads); }

  // False if some symbolizer cannot serve another thread.
  bool add_maker() {
    Maker made{.symbolizers = {}, .sources = sources_, .renderer = {}, .part = {}};
    for (Source& source : made.sources) {
      if (source.symbolizer != nullptr) {
        source.symbolizer =
            made.symbolizers.emplace_back(source.symbolizer->for_another_thread()).get();
        if (source.symbolizer == nullptr) {
          return false;
        }
      }
    }
    Maker& maker = makers_.emplace_back(std::move(made));
    maker.renderer = make_(options_, maker.sources,
                           Output([this, &maker](std::string_view text) { keep(maker, text); }));
    // What a format begins with is the lead's to write.
    maker.renderer->flush();
    return true;
  }

  void add_helper() {
    add_maker();
    try {
      helpers_.emplace_back([this, &maker = makers_.back()] { help(maker); });
    } catch (const std::system_error&) {
      // The threads that there are do the work.
    }
  }

  void stop_helpers() {
    {
      const Lock lock(mutex_);
      is_over_ = true;
    }
    part_filled_.notify_all();
    part_written_.notify_all();
    helpers_.clear();
  }

  void hand_out() {
    Lock lock(mutex_);
    ++filled_;
    if (idle_helpers_ != 0) {
      part_filled_.notify_one();
    } else if (makers_.size() < threads()) {
      add_helper();
    }
    work_until(lock, parts_.size() - 1);
  }

  // Afterwards everything so far is written, and the lead is the caller's to use.
  void catch_up() {
    if (leads_share_ != 0 || parts_.empty()) {
      return;
    }
    Lock lock(mutex_);
    work_until(lock, 0);
    lock.unlock();
    EntryCopies& open = part(filled_).entries;
    lead_->write(open.all());
    open.clear();
  }

  void work_until(Lock& lock, size_t unwritten) {
    while (!is_over_ && filled_ - written_ > unwritten) {
      if (taken_ < filled_) {
        do_next_part(lock, makers_.front());
      } else {
        part_written_.wait(lock);
      }
    }
    if (failure_) {
      std::rethrow_exception(failure_);
    }
  }

  void help(Maker& maker) {
    for (Lock lock(mutex_); !is_over_;) {
      if (taken_ < filled_) {
        do_next_part(lock, maker);
      } else {
        ++idle_helpers_;
        part_filled_.wait(lock);
        --idle_helpers_;
      }
    }
  }

  void do_next_part(Lock& lock, Maker& maker) {
    const uint64_t number = taken_++;
    try {
      lock.unlock();
      make_part(number, maker);
      lock.lock();
      part(number).is_made = true;
      if (number == written_) {
        write_made_parts(lock);
      }
    } catch (...) {
      lock.lock();
      failure_ = is_over_ ? failure_ : std::current_exception();
      is_over_ = true;
      part_written_.notify_all();
    }
  }

  void make_part(uint64_t number, Maker& maker) {
    Part& made = part(number);
    const std::unique_ptr<EntryStream> stretch = std::move(made.stretch);
    maker.part = number;
    maker.renderer->begin_part();
    std::span<const Entry> entries = made.entries.all();
    do {
      maker.renderer->write(entries);
      entries = stretch ? stretch->next() : std::span<const Entry>();
    } while (!entries.empty() && maker.renderer->stands_alone(entries));
    maker.renderer->flush();
    made.needs_new_line = maker.renderer->part_needs_new_line();
    if (!entries.empty()) {
      write_in_turn(number);
      lead_->write(entries);
      leave_to_lead(*stretch);
    }
    maker.part.reset();
  }

  void leave_to_lead(EntryStream& stretch) {
    while (lead_->write_from(stretch)) {
    }
  }

  // Takes what a maker's renderer writes.
  void keep(Maker& maker, std::string_view text) {
    if (!maker.part) {
      return;
    }
    Part& made = part(*maker.part);
    made.text.append(text);
    if (made.text.size() >= (written_ == *maker.part ? kWorthWriting : kMostText)) {
      made.needs_new_line = maker.renderer->part_needs_new_line();
      write_in_turn(*maker.part);
    }
  }

  // Writes what a part has so far. Afterwards the lead is this thread's, until the part is made.
  void write_in_turn(uint64_t number) {
    Lock lock(mutex_);
    part_written_.wait(lock, [&] { return is_over_ || written_ == number; });
    if (is_over_) {
      throw Abandoned();
    }
    lock.unlock();
    write_text(part(number));
  }

  void write_text(Part& made) {
    lead_->write_part(made.text.view(), made.needs_new_line && !made.is_begun);
    made.text.clear();
    made.is_begun = true;
  }

  void write_made_parts(Lock& lock) {
    while (!is_over_ && part(written_).is_made) {
      Part& oldest = part(written_);
      lock.unlock();
      write_text(oldest);
      oldest.entries.clear();
      oldest.is_begun = false;
      lock.lock();
      oldest.is_made = false;
      ++written_;
      part_written_.notify_all();
    }
  }

  MakePartRenderer make_;
  RenderOptions options_;
  std::vector<Source> sources_;
  std::unique_ptr<PartRenderer> lead_;
  size_t leads_share_ = kLeadsShare;  // of the entries to come
  bool has_tried_makers_ = false;
  std::deque<Maker> makers_;  // the first is the caller's
  std::vector<std::unique_ptr<Part>> parts_;

  std::mutex mutex_;
  std::condition_variable part_filled_;
  std::condition_variable part_written_;
  // How many parts have come so far.
  uint64_t filled_ = 0;
  uint64_t taken_ = 0;
  std::atomic<uint64_t> written_ = 0;  // keep() looks without the lock
  size_t idle_helpers_ = 0;
  bool is_over_ = false;
  std::exception_ptr failure_;
  std::vector<std::jthread> helpers_;
};

}  // namespace

std::unique_ptr<Renderer> make_parallel_renderer(MakePartRenderer make,
                                                 const RenderOptions& options,
                                                 std::span<const Source> sources, Output output) {
  if (options.threads <= 1 || output.is_terminal()) {
    return make(options, sources, std::move(output));
  }
  return std::make_unique<ParallelRenderer>(make, options, sources, std::move(output));
}

}  // namespace stbpf
