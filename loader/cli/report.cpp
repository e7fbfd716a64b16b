#include "loader/cli/report.h"

#include <csignal>

#include "formats/output/output_formats.h"
#include "formats/output/raw/dump_writer.h"
#include "formats/read/stretch_reader.h"
#include "formats/read/systemtap_reader.h"
#include "formats/reader/trace_reader.h"
#include "formats/symbols/saved_symbols.h"
#include "loader/cli/extracts.h"
#include "loader/cli/file_checks.h"
#include "loader/cli/outcome.h"
#include "loader/cli/progress.h"
#include "loader/cli/questions.h"
#include "loader/cli/report_pieces.h"
#include "loader/system/rights.h"

namespace stbpf {
namespace {

// A signal handler can reach nothing but a global.
volatile std::sig_atomic_t stop_signal = 0;

struct Stopped {};

// Lets the output be completed, so that XML is well formed. A second signal ends stbpf at once.
void defer_stop_signals() {
  struct sigaction action {};
  action.sa_handler = [](int number) { stop_signal = number; };
  action.sa_flags = SA_RESTART | SA_RESETHAND;
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction inherited {};
    if (sigaction(number, nullptr, &inherited) == 0 && inherited.sa_handler != SIG_IGN) {
      sigaction(number, &action, nullptr);
    }
  }
}

ProgressHandler showing(ProgressBar& bar) {
  return [&bar](uint64_t done, uint64_t total) {
    if (stop_signal != 0) {
      throw Stopped();
    }
    bar.update(done, total);
  };
}

// Calls write_more() until it is false, and then completes the output.
template <typename WriteMore>
RenderNotes render_all(Renderer& output, ProgressBar& bar, WriteMore write_more) {
  try {
    while (stop_signal == 0 && write_more()) {
    }
  } catch (const Stopped&) {
    // It only ends a long search that gives no entries.
  }
  RenderNotes notes;
  // Part of a piece must not take the place of a whole one.
  if (stop_signal != 0 && output.pieces() != nullptr) {
    output.pieces()->discard();
  } else {
    notes = output.finish();
  }
  bar.erase();
  if (stop_signal != 0) {
    static_cast<void>(std::raise(stop_signal));
    // The first process of a container outlives that.
    throw Error("a signal stopped the report, so its output is incomplete");
  }
  return notes;
}

// `head` may stop a report, but that must not hide damage that is known by then.
template <typename Problems, typename Render>
RenderNotes unless_reader_goes(const Problems& known, Render render) {
  try {
    return render();
  } catch (const ReaderGone&) {
    if (known.problems().empty()) {
      throw;
    }
    return {};
  }
}

void check_not_input(const std::optional<Path>& output, const Path& input) {
  check_spares(output, input, "what is being read");
}

void check_not_input(const TraceReader& reader, const std::optional<Path>& output) {
  for (const StoredCapture& capture : reader.captures()) {
    check_not_input(output, capture.name());
    for (const Piece& piece : capture.pieces) {
      for (const Path& file : piece.files) {
        check_not_input(output, file);
      }
      check_not_input(output, piece.directory);
      check_not_input(output, piece.directory / kMetadataFile);
      check_not_input(output, piece.directory / kSymbolsFile);
      check_not_input(output, piece.directory / kIndexFile);
      if (capture.metadata.number != 0) {
        check_not_input(output, piece.directory / "..");
      }
    }
  }
}

Filter filter_of(const ReportOptions& options, int64_t start) {
  Filter filter{
      .cpus = options.cpus, .pids = options.pids, .probes = options.probes, .tids = options.tids};
  if (const auto& text = options.since) {
    (is_time_of_day(*text) ? filter.since : filter.steady_since) = parse_moment(*text, start);
  }
  if (const auto& text = options.until) {
    (is_time_of_day(*text) ? filter.until : filter.steady_until) = parse_moment(*text, start);
  }
  return filter;
}

// Plain text is the exact bytes, and those of a raw trace are a file for each CPU.
bool gives_dump(const Metadata& metadata, const ReportOptions& options) {
  const RenderOptions& render = options.output.render;
  return metadata.schema.mode == Mode::raw && render.format == Format::text && !render.annotate &&
         options.question.empty() && !options.output.as_trace;
}

// The dump of an unfinished trace is unfinished too.
Shortfalls shortfalls_of_dump(const TraceReader& reader) {
  Shortfalls shortfalls = reader.shortfalls();
  if (shortfalls.failure.empty() && !reader.captures().front().finished) {
    shortfalls.failure = "the trace that it was made from is unfinished";
  }
  return shortfalls;
}

// Null if there is no question, and no summary for the filter to narrow.
std::unique_ptr<QuestionPlan> plan_question(const TraceReader& reader, const Filter& filter,
                                            const ReportOptions& options) {
  std::vector<const Schema*> schemas;
  bool has_rows = false;
  for (const Source& source : reader.sources()) {
    has_rows |= has_summaries(*schemas.emplace_back(source.schema));
  }
  if (options.question.empty() && (filter.empty() || !has_rows)) {
    return nullptr;
  }
  auto plan = std::make_unique<QuestionPlan>(options.question, schemas);
  check_answer(*plan, options.output);
  if ((options.interval || plan->uses(EntryField::ns)) &&
      !reader.captures().front().metadata.timed) {
    throw Error("the trace has no times, which --interval and entry.ns need",
                "Record it without --no-time.");
  }
  if (plan->uses(EntryField::cgroup) &&
      std::ranges::none_of(reader.sources(), &Source::names_cgroups)) {
    throw Error("the trace does not name cgroups, which entry.cgroup needs",
                "Record it with --name-cgroups.");
  }
  return plan;
}

QuestionStage::Options stage_options(const TraceReader& reader, const Filter& filter,
                                     const ReportOptions& options) {
  return {.filter = filter,
          .interval = options.interval,
          .is_timed = reader.captures().front().metadata.timed};
}

// `stage` is `output`, or null.
Outcome render_traces(TraceReader& reader, Renderer& output, const QuestionStage* stage,
                      const Filter& filter, const ReportOptions& options, bool is_to_file) {
  ProgressBar bar(!is_to_file);
  reader.on_progress(showing(bar));
  std::optional<PieceFeeder> feeder;
  EntryStream* input = &reader;
  if (PieceWriter* pieces = output.pieces()) {
    input = &feeder.emplace(reader, filter, options, *pieces);
  }
  Outcome outcome;
  const auto write_more = [&] { return output.write_from(*input); };
  outcome.notes = unless_reader_goes(reader, [&] { return render_all(output, bar, write_more); });
  outcome.tally = reader.tally();
  if (stage != nullptr) {
    add_answer(outcome, *stage);
  }
  outcome.shortfalls = reader.shortfalls();
  outcome.damage = reader.problems();
  return outcome;
}

// A signal may end this at once: a directory is then marked as unfinished, and no archive appears.
Outcome extract(TraceReader& reader, const QuestionPlan* plan, const Filter& filter,
                const ReportOptions& options) {
  const auto writer = make_extract_writer(reader, plan, options);
  Outcome outcome;
  if (plan != nullptr) {
    QuestionStage stage(*plan, reader.sources(), stage_options(reader, filter, options),
                        [&](std::span<const Source>) { return writer->renderer(); });
    outcome = render_traces(reader, stage, &stage, filter, options, true);
  } else {
    outcome = render_traces(reader, *writer->renderer(), nullptr, filter, options, true);
  }
  std::vector<Shortfalls> shortfalls;
  while (shortfalls.size() < reader.captures().size()) {
    shortfalls.push_back(reader.shortfalls(shortfalls.size()));
  }
  finish_extract(*writer, std::move(shortfalls), outcome);
  return outcome;
}

Outcome report_traces(const ReportOptions& options) {
  const OutputOptions& wanted = options.output;
  TraceReader reader(options.traces, {wanted.lines, wanted.symbol_paths},
                     archive_options(options.unpack_limit));
  Filter filter = filter_of(options, reader.start());
  const Metadata& metadata = reader.captures().front().metadata;
  const bool dump = gives_dump(metadata, options);
  filter.keeps_summaries = !dump;
  reader.set_filter(filter);
  const std::unique_ptr<QuestionPlan> plan =
      dump ? nullptr : plan_question(reader, filter, options);
  const std::optional<Path> path = dump ? wanted.path.value_or(kDefaultDump) : wanted.path;
  if (dump && wanted.to_standard_output) {
    refuse_standard_output("a raw trace's dump");
  }
  for (const Path& named : options.traces) {
    check_not_input(path, named);
    check_not_input(options.stats, named);
  }
  check_not_input(reader, path);
  check_not_input(reader, options.stats);
  if (wanted.as_trace) {
    return extract(reader, plan.get(), filter, options);
  }

  const TagFilter may_hold = [&](size_t source, uint16_t tag) {
    return reader.may_hold(source, tag);
  };
  std::unique_ptr<Renderer> output;
  const QuestionStage* stage = nullptr;
  if (dump) {
    create_trace_directory(*path, wanted.force);
    auto writer = std::make_unique<DumpWriter>(*path, metadata);
    writer->set_shortfalls(shortfalls_of_dump(reader));
    output = std::move(writer);
  } else if (plan) {
    auto made = make_question_stage(*plan, reader.sources(), stage_options(reader, filter, options),
                                    wanted, may_hold);
    stage = made.get();
    output = std::move(made);
  } else {
    output = make_output(wanted.render, reader.sources(), path, wanted.force, may_hold);
  }
  // A dump that is stopped has to stay marked as unfinished.
  if (!dump) {
    defer_stop_signals();
  }
  return render_traces(reader, *output, stage, filter, options, path.has_value());
}

Outcome report_systemtap(const ReportOptions& options) {
  if (options.since || options.until || !options.pids.empty() || !options.tids.empty() ||
      !options.probes.empty() || !options.question.empty()) {
    throw UsageError("SystemTap's bulk files hold no times, tasks, probes or fields to filter by",
                     "Of the filters, use only --cpu.");
  }
  for (const Path& file : options.traces) {
    check_not_input(options.output.path, file);
    check_not_input(options.stats, file);
  }
  ReadContext context;
  SystemTapReader reader(options.traces, context);
  Metadata metadata;
  metadata.schema.probes.push_back({"systemtap", "", ""});
  Source source = source_of(metadata, nullptr);
  if (options.output.render.format == Format::parquet) {
    source.id = id_of_files(options.traces);
  }
  const auto output =
      make_output(options.output.render, {&source, 1}, options.output.path, options.output.force);
  if (PieceWriter* pieces = output->pieces()) {
    pieces->start_piece(0, {.selection = describe_selection({.cpus = options.cpus}, options)});
  }
  defer_stop_signals();
  ProgressBar bar(!options.output.path);
  context.on_progress(showing(bar));
  Selection selection({.cpus = options.cpus}, metadata);
  Outcome outcome;
  const auto write_more = [&] {
    const std::span<const Entry> entries = next_selected(
        [&] { return reader.next(); }, options.cpus.empty() ? nullptr : &selection, outcome.tally);
    output->write(entries);
    return !entries.empty();
  };
  outcome.notes = unless_reader_goes(context, [&] { return render_all(*output, bar, write_more); });
  outcome.damage = context.problems();
  return outcome;
}

}  // namespace

int report(const ReportOptions& options) {
  check_stats(options.stats, options.output.path, false);
  // Every CPU's file is open at once.
  raise_limits();
  const Outcome outcome = options.systemtap ? report_systemtap(options) : report_traces(options);
  return conclude(outcome, options.stats, Telling::if_incomplete);
}

}  // namespace stbpf
