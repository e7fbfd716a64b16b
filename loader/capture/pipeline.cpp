#include "loader/capture/pipeline.h"

#include <fmt/core.h>
#include "formats/store/history_notices.h"
#include "loader/calls/call_stage.h"
#include "loader/system/diagnostics.h"
#include "loader/transport/stream_drain.h"
#include "loader/unwind/stack_stage.h"

namespace stbpf {

Pipeline::Pipeline(Session& session, Destination& destination)
    : session_(session),
      spool_({session.settings.memory.spool_size, session.options.spill_limit,
              session.options.spill_directory}),
      drain_(make_drain()),
      output_(spool_, make_stages(destination), destination, output_options()),
      draining_(*drain_, wake_descriptors()) {}

Pipeline::~Pipeline() {
  // Or the draining thread might wait for an output that has failed.
  spool_.lift_limit();
}

// Each is put in front of those before it, so packets meet the last one first.
PacketSink& Pipeline::make_stages(Destination& destination) {
  PacketSink* first = &destination;
  const auto add = [&](std::unique_ptr<PacketSink> stage) {
    first = stage ? stages_.emplace_back(std::move(stage)).get() : first;
  };
  if (recorder_ != nullptr) {
    auto counts = std::make_unique<SnapshotCounts>(*first);
    counts_ = counts.get();
    add(std::move(counts));
  }
  add(make_call_stage(*first, session_.schema));
  add(session_.code.make_forgetting_stage(*first));
  std::unique_ptr<StackStage> stacks = session_.code.make_stack_stage(*first, session_.schema);
  stacks_ = stacks.get();
  add(std::move(stacks));
  return *first;
}

void Pipeline::add_notices(Shortfalls& shortfalls) const {
  if (stacks_ != nullptr) {
    stacks_->add_notices(shortfalls);
  }
}

OutputThread::Options Pipeline::output_options() {
  return {.lane_header = session_.transport.lanes().header_for(0, 0),
          .cpu_limit = session_.maps.cpu_limit(),
          .before_batch = [this] { session_.code.catch_up(); },
          .after_snapshot = [this](const Path& directory) { announce_snapshot(directory); },
          .add_notices = [this](Shortfalls& shortfalls) { add_stored_notices(shortfalls); }};
}

std::unique_ptr<Drain> Pipeline::make_drain() {
  KernelLanes& lanes = session_.transport.lanes();
  stbpf_control& control = session_.maps.control();
  if (!session_.options.flight) {
    return std::make_unique<StreamDrain>(lanes, control, session_.feeds(), spool_);
  }
  const auto prepare = [this](bool again) {
    session_.loop.post([this, again] { prepare_snapshot(again); });
  };
  auto recorder =
      std::make_unique<FlightRecorder>(lanes, session_.transport.flight_buffers(), control,
                                       session_.feeds(), spool_, *session_.options.flight, prepare);
  recorder_ = recorder.get();
  return recorder;
}

std::vector<int> Pipeline::wake_descriptors() const {
  std::vector<int> descriptors{session_.transport.fd()};
  const Feeds feeds = session_.feeds();
  for (const PacketFeed* feed : feeds.all()) {
    descriptors.push_back(feed->wake_descriptor());
  }
  return descriptors;
}

void Pipeline::request_snapshot() {
  if (recorder_ == nullptr) {
    tell("SIGUSR2 saves a snapshot only under `stbpf record --flight-recorder`");
  } else if (!recorder_->note_signal()) {
    tell("no snapshot was saved: --snapshot-limit has been reached");
  }
  draining_.wake();
}

void Pipeline::prepare_snapshot(bool again) {
  if (has_drained_) {
    return;
  }
  // The probe that asked may still have its entry open.
  session_.maps.wait_for_running_programs();
  if (!again) {
    session_.summaries->report();
    output_.set_shortfalls(session_.shortfalls());
  }
  recorder_->note_prepared();
  draining_.wake();
}

// What to say of the latest snapshot, if its CPUs' histories differ in length.
std::optional<std::string> Pipeline::unevenness() const {
  const std::optional<uint64_t> gaps_end = counts_ != nullptr ? counts_->gaps_end() : std::nullopt;
  if (!gaps_end || session_.settings.order == STBPF_ORDER_PER_CPU) {
    return std::nullopt;
  }
  const uint64_t since = *gaps_end + 1 - session_.clock.start().monotonic_ns;
  return fmt::format("its oldest part lacks the busiest CPUs, and --since {} skips that",
                     format_seconds(since));
}

void Pipeline::add_stored_notices(Shortfalls& shortfalls) const {
  add_notices(shortfalls);
  if (const std::optional<std::string> uneven = unevenness()) {
    shortfalls.add({kUnevenHistory, 1, fmt::format("snapshot {}: {}", counts_->number(), *uneven)});
  }
}

void Pipeline::announce_snapshot(const Path& directory) {
  recorder_->note_saved();
  session_.loop.post([this] { draining_.wake(); });
  counts_->end_snapshot();
  const std::optional<std::string> uneven = unevenness();
  tell("saved the snapshot " + directory.string() + (uneven ? "; " + *uneven : ""));
}

void Pipeline::drain_the_rest() {
  has_drained_ = true;
  if (ChannelFeed* channels = session_.targets.channels()) {
    channels->stop_accepting();
  }
  spool_.lift_limit();
  draining_.finish();
}

std::optional<FlightTotals> Pipeline::flight_totals() const {
  if (recorder_ == nullptr) {
    return std::nullopt;
  }
  const Tally& tally = counts_->tally();
  const uint64_t made = session_.transport.entries_made() + recorder_->entries_of_feeds();
  return FlightTotals{tally, made - tally.entries - tally.lost(), counts_->snapshots(),
                      recorder_->requests_suppressed()};
}

}  // namespace stbpf
