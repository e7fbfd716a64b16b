#pragma once

#include "formats/base/shortfalls.h"
#include "loader/capture/code_tracking.h"
#include "loader/capture/settings.h"
#include "loader/capture/trampoline_watch.h"
#include "loader/load/loaded_programs.h"
#include "loader/load/program_notices.h"
#include "loader/load/thread_visits.h"
#include "loader/summaries/summaries.h"
#include "loader/system/clock_watch.h"
#include "loader/transport/transport.h"

namespace stbpf {

class EventProbing;

// Everything that a capture has in the kernel, in the order that it is made. Once it is, the probes
// are live and their entries wait in the buffers, but the command has not started. If making it
// fails, nothing stays.
struct Session {
  // The arguments outlive it.
  Session(Programs& sources, const CaptureOptions& given, const OutputNeeds& needs,
          MappingHistory& history, EventProbing* probing);

  // Channels and summaries.
  Feeds feeds() const;
  // Mends what depends on the CPUs or the cgroup, if they have changed.
  void handle_kernel_events();
  // Detaches the probes, waits for those that are running, and runs STBPF_END.
  void stop_probes();
  Shortfalls shortfalls() const;

  const CaptureOptions& options;
  EventProbing* const events;  // null if there are none
  const Schema& schema;
  const CaptureSettings settings;
  EventLoop loop;
  SharedMaps maps;
  Hooks hooks;
  Targets targets;
  CodeTracking code;
  LoadedPrograms programs;
  ProgramNotices notices;
  ThreadVisits visits{programs.objects()};
  std::unique_ptr<TrampolineWatch> trampolines;  // null if none is fragile
  Transport transport;
  ClockWatch clock;
  std::unique_ptr<Summaries> summaries;
  std::optional<Attachments> attachments;

 private:
  stbpf_config program_config() const;
};

}  // namespace stbpf
