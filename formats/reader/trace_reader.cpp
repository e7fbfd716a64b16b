#include "formats/reader/trace_reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <set>

#include "formats/base/advice.h"
#include "formats/base/nearest.h"
#include "formats/read/capture_reader.h"
#include "formats/read/turn_merger.h"
#include "formats/read/wall_time_merger.h"
#include "formats/store/history_notices.h"
#include "formats/symbols/saved_symbols.h"
#include "formats/symbols/symbol_saver.h"

namespace stbpf {
namespace {

constexpr size_t kCapturesMax = 4096;

void require_times(const StoredCapture& capture, std::string_view purpose) {
  if (!capture.metadata.timed) {
    throw Error(fmt::format("{} has no times, so it cannot be {}", capture.name(), purpose),
                "Record it with times.", Advice::record_with_times);
  }
}

bool is_extract(const StoredCapture& capture) {
  return capture.metadata.contents == Contents::extract;
}

bool is_one_extract(std::span<const StoredCapture> captures) {
  return std::ranges::all_of(captures, [&](const StoredCapture& capture) {
    return is_extract(capture) &&
           capture.metadata.extract.group == captures.front().metadata.extract.group;
  });
}

// An extract has dropped what would tell which of its entries and losses the other has too.
void check_distinct(std::span<const StoredCapture> captures) {
  std::map<TraceId, const StoredCapture*> seen;
  for (const StoredCapture& capture : captures) {
    const Metadata& metadata = capture.metadata;
    const auto [other, is_new] =
        seen.emplace(is_extract(capture) ? metadata.extract.of : metadata.id, &capture);
    if (!is_new) {
      throw Error(fmt::format("{} and {} come from one capture, so entries could count twice",
                              other->second->name(), capture.name()),
                  "Report each alone, or make one extract that has all that you need.");
    }
  }
}

std::vector<Path> symbol_directories(const StoredCapture& capture) {
  std::vector<Path> directories;
  for (const Piece& piece : capture.pieces) {
    // Beside a stray file, the symbols may be another trace's.
    if (piece.whole || capture.described) {
      directories.push_back(piece.directory);
    }
  }
  return directories;
}

FileReader reader_of(const InputFiles& files) {
  return [&files](const Path& path, size_t limit) {
    return files.is_regular_file(path) ? std::optional(files.read(path, limit)) : std::nullopt;
  };
}

Notice extract_notice(const StoredCapture& capture) {
  const Extract& extract = capture.metadata.extract;
  return {kExtractNotice, 1,
          fmt::format("{} is an extract of {}, made with {}", capture.name(), extract.name,
                      extract.filters.empty() ? "no filter"
                                              : fmt::to_string(fmt::join(extract.filters, " ")))};
}

void check_mergeable(std::span<const StoredCapture> captures) {
  if (captures.size() > kCapturesMax) {
    throw Error(fmt::format("more than the limit of {} traces were named", kCapturesMax),
                "Report fewer at a time.");
  }
  for (const StoredCapture& capture : captures) {
    require_times(capture, "merged with another trace");
    if (!capture.described || capture.metadata.schema.mode == Mode::raw) {
      throw Error(
          fmt::format("{} {}, so it cannot be merged with another trace", capture.name(),
                      capture.described ? "is a raw trace, with an order for each CPU"
                                        : "has lost the metadata that gives its time of day"),
          "Report it alone.");
    }
  }
}

void check_time_range(std::span<const StoredCapture> captures, const Filter& filter) {
  const auto reversed = [](std::optional<int64_t> since, std::optional<int64_t> until) {
    return since && until && *since > *until;
  };
  // Only then do a duration and a time of day compare.
  const bool never_stepped = std::ranges::all_of(captures, [](const StoredCapture& capture) {
    return capture.metadata.start.steps().empty();
  });
  if (reversed(filter.since, filter.until) || reversed(filter.steady_since, filter.steady_until) ||
      (never_stepped && (reversed(filter.since, filter.steady_until) ||
                         reversed(filter.steady_since, filter.until)))) {
    throw UsageError("the range of time begins later than it ends", "Swap its ends.",
                     Advice::swap_times);
  }
}

void check_probe(std::span<const StoredCapture> captures, const std::string& name) {
  std::set<std::string_view> known;
  for (const StoredCapture& capture : captures) {
    if (!probes_named(capture.metadata.schema, name).empty()) {
      return;
    }
    for (const Probe& probe : capture.metadata.schema.probes) {
      known.insert(probe.name);
    }
  }
  throw UsageError(
      fmt::format("the trace has no probe called '{}'", name),
      known.empty()
          ? "stbpf info lists its probes."
          : fmt::format("{}Its probes are {}.",
                        did_you_mean(name, std::vector<std::string>(known.begin(), known.end())),
                        fmt::join(known, ", ")));
}

void forget_uneven_start(Shortfalls& shortfalls) {
  std::erase_if(shortfalls.notices,
                [](const Notice& notice) { return notice.name == kUnevenHistory; });
}

}  // namespace

struct TraceReader::State {
  ReadContext context;
  std::vector<StoredCapture> captures;
  std::vector<std::unique_ptr<Symbolizer>> symbolizers;
  std::vector<Source> sources;
  Filter filter;
  std::deque<CaptureReader> readers;
  SymbolOptions symbols;
  WallTimeMerger by_time;
  TurnMerger by_turn;
  bool is_one_extract = false;  // of several captures
  // After read_only(): what is being read, and what the earlier readers came to.
  std::optional<StoredCapture> part;
  Tally earlier_tally;
  Shortfalls earlier_notices;

  CaptureReader& add_reader(const StoredCapture& capture, uint16_t source) {
    auto selection =
        filter.empty() ? nullptr : std::make_unique<Selection>(filter, capture.metadata);
    return readers.emplace_back(capture, source, std::move(selection), context);
  }

  void begin_reading() {
    while (!part && readers.size() < captures.size()) {
      const StoredCapture& capture = captures[readers.size()];
      CaptureReader& reader = add_reader(capture, readers.size());
      by_time.add_input(reader, capture.metadata.start);
      by_turn.add_input(reader);
    }
  }
};

TraceReader::TraceReader(const std::vector<Path>& paths, const SymbolOptions& symbols,
                         const ArchiveOptions& archives)
    : state_(std::make_unique<State>()) {
  state_->captures = find_captures(paths, state_->context, archives);
  state_->symbols = symbols;
  if (captures().size() > 1) {
    check_mergeable(captures());
    check_distinct(captures());
  }
  state_->is_one_extract = captures().size() > 1 && is_one_extract(captures());
  for (const StoredCapture& capture : captures()) {
    SavedSymbols saved =
        load_saved_symbols(symbol_directories(capture), symbols, reader_of(capture.inputs));
    for (std::string& damage : saved.damage) {
      state_->context.add_problem(std::move(damage));
    }
    state_->sources.push_back(source_of(capture.metadata, saved.symbolizer.get()));
    // Output tells several captures apart by their names, which must be those that they had.
    state_->sources.back().name =
        state_->is_one_extract ? capture.metadata.extract.name : capture.name();
    state_->symbolizers.push_back(std::move(saved.symbolizer));
  }
}

TraceReader::~TraceReader() = default;

std::span<const StoredCapture> TraceReader::captures() const {
  return state_->captures;
}

std::span<const Source> TraceReader::sources() const {
  return state_->sources;
}

int64_t TraceReader::start() const {
  int64_t earliest = INT64_MAX;
  for (const Source& source : sources()) {
    earliest = std::min(earliest, source.start.wall_ns);
  }
  return earliest;
}

bool TraceReader::may_hold(size_t capture, uint16_t tag) const {
  return !std::ranges::binary_search(captures()[capture].metadata.extract.left_out, tag);
}

std::unique_ptr<SymbolSaver> TraceReader::symbol_saver(size_t capture) const {
  const StoredCapture& stored = captures()[capture];
  return resave_symbols(symbol_directories(stored), state_->symbols, reader_of(stored.inputs));
}

LossPeriod TraceReader::take_loss_period(const Entry& gap) {
  return state_->readers.at(state_->part ? 0 : gap.source).take_loss_period(gap);
}

void TraceReader::set_filter(const Filter& filter) {
  if (filter.has_times()) {
    require_times(captures().front(), "filtered by time");
  }
  check_time_range(captures(), filter);
  for (const std::string& name : filter.probes) {
    check_probe(captures(), name);
  }
  state_->filter = filter;
}

void TraceReader::on_progress(ProgressHandler handler) {
  state_->context.on_progress(std::move(handler));
}

std::span<const Entry> TraceReader::next() {
  state_->begin_reading();
  if (state_->readers.size() == 1) {
    return state_->readers.front().next();
  }
  return state_->is_one_extract ? state_->by_turn.next() : state_->by_time.next();
}

std::unique_ptr<EntryStream> TraceReader::cut() {
  state_->begin_reading();
  return state_->readers.size() == 1 ? state_->readers.front().cut() : nullptr;
}

void TraceReader::read_only(size_t capture, std::span<const Piece> pieces) {
  state_->earlier_tally = tally();
  for (const CaptureReader& reader : state_->readers) {
    reader.add_notices(state_->earlier_notices);
  }
  state_->readers.clear();
  StoredCapture& part = state_->part.emplace(captures()[capture]);
  // A piece that is read alone cannot tell that the one before it is not there.
  const uint64_t number = pieces.front().number;
  const bool follows = std::ranges::count(part.pieces, number - 1, &Piece::number) != 0;
  if (number > part.pieces.front().number && !follows) {
    state_->context.add_problem("the trace lacks the piece before " +
                                pieces.front().directory.native());
  }
  part.pieces.assign(pieces.begin(), pieces.end());
  if (std::optional<Totals>& totals = part.pieces.front().totals; totals && follows) {
    forget_uneven_start(totals->shortfalls);
  }
  state_->add_reader(part, capture);
}

Tally TraceReader::tally() const {
  Tally sum = state_->earlier_tally;
  for (const CaptureReader& reader : state_->readers) {
    sum += reader.tally();
  }
  return sum;
}

Shortfalls shortfalls_of(std::span<const Piece> pieces) {
  // Each piece counts them from the start of the capture.
  const auto last = std::find_if(pieces.rbegin(), pieces.rend(),
                                 [](const Piece& piece) { return piece.totals.has_value(); });
  Shortfalls own = last != pieces.rend() ? last->totals->shortfalls : Shortfalls();
  forget_uneven_start(own);
  return own;
}

Shortfalls TraceReader::shortfalls(size_t capture) const {
  const StoredCapture& stored = captures()[capture];
  Shortfalls own = shortfalls_of(stored.pieces);
  if (is_extract(stored) && stored.described) {
    own.add(extract_notice(stored));
  }
  if (!state_->part && capture < state_->readers.size()) {
    state_->readers[capture].add_notices(own);
  }
  return own;
}

Shortfalls TraceReader::shortfalls() const {
  Shortfalls sum;
  for (size_t capture = 0; capture < captures().size(); ++capture) {
    const Shortfalls own = shortfalls(capture);
    sum.missed += own.missed;
    std::ranges::copy(own.full_maps, std::back_inserter(sum.full_maps));
    std::ranges::copy(own.notices, std::back_inserter(sum.notices));
    sum.failure = sum.failure.empty() ? own.failure : sum.failure;
  }
  if (state_->part) {
    std::ranges::copy(state_->earlier_notices.notices, std::back_inserter(sum.notices));
    state_->readers.front().add_notices(sum);
  }
  return sum;
}

std::vector<std::string> TraceReader::problems() const {
  return state_->context.problems();
}

}  // namespace stbpf
