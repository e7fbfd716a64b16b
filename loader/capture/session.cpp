#include "loader/capture/session.h"

#include "bpf/loader/cgroup_paths.h"
#include "loader/attach/trampolines.h"
#include "loader/capture/event_probing.h"
#include "loader/system/cpus.h"
#include "loader/system/rights.h"

namespace stbpf {
namespace {

Transport::Options transport_options(const CaptureSettings& settings,
                                     const CaptureOptions& options) {
  const HeaderNeeds& needs = settings.needs.header;
  const int flags = (needs.time ? STBPF_PACKET_TIMED : 0) | (needs.task ? STBPF_PACKET_TASKS : 0) |
                    (options.name_cgroups ? STBPF_PACKET_CGROUPS : 0);
  return {settings.order, static_cast<uint8_t>(flags), settings.memory.buffer_size,
          settings.flight_size};
}

Hooks::Follow prepare_hooks(const CaptureOptions& options, SharedMaps& maps) {
  if (options.name_cgroups) {
    maps.add(STBPF_CGROUP_PATHS_MAP,
             {BPF_MAP_TYPE_HASH, sizeof(uint64_t), sizeof(stbpf_cgroup_path),
              STBPF_CGROUP_PATHS_MAX, BPF_F_NO_PREALLOC});
  }
  return {.processes = !options.command.empty() || !options.pids.empty(),
          .cgroup = options.cgroup.has_value(),
          .paths = options.name_cgroups};
}

EventPoints prepare_events(EventProbing* events, SharedMaps& maps) {
  if (events == nullptr) {
    return {};
  }
  events->program().create_maps(maps);
  return events->points();
}

}  // namespace

Session::Session(Programs& sources, const CaptureOptions& given, const OutputNeeds& needs,
                 MappingHistory& history, EventProbing* probing)
    : options(given),
      events(probing),
      schema(sources.schema()),
      settings(sources, options, needs),
      maps(cpu_limit(), settings.memory.lanes),
      hooks(maps, prepare_hooks(options, maps), options.btf),
      targets(options, maps, hooks, loop, needs.standard_output, allow_channels(sources)),
      code(sources, options, targets, maps, history),
      programs(sources, maps, program_config(), options, prepare_events(events, maps)),
      notices(sources, programs.objects()),
      trampolines(has_fragile_trampoline(programs.points()) ? std::make_unique<TrampolineWatch>()
                                                            : nullptr),
      transport(maps, transport_options(settings, options)),
      summaries(make_summaries(
          options.interval, code.unwinder(),
          options.interval && (options.question.makes_table() || needs.is_watched))) {
  // Summaries find their place among the entries by time.
  const bool timed = settings.needs.header.time || options.interval;
  shared(maps.control().requests) = timed ? STBPF_REQUEST_TIME : 0;
  for (size_t index = 0; index < sources.objects().size(); ++index) {
    summaries->add(sources.objects()[index], programs.objects()[index].get(), schema);
  }
  if (events != nullptr) {
    events->program().start(programs.objects().back().get(), code.unwinder());
  }
  programs.run_once(kBeginFunction);
  programs.attach(attachments.emplace(options.frequency, targets.for_probes(options)));
  sources.hold_kernel_types(nullptr);
  if (trampolines) {
    trampolines->start(attachments->fragile_trampolines());
    loop.watch(trampolines->fd(), [this] { trampolines->read(); });
  }
  if (events != nullptr) {
    events->program().set_live(true, clock.start().monotonic_ns);
  }
}

stbpf_config Session::program_config() const {
  stbpf_config config = hooks.identity();
  config.cgroup_id = targets.cgroup() ? targets.cgroup()->id : 0;
  config.lanes = maps.lanes();
  config.flight_buffers = options.flight ? maps.cpu_limit() : 0;
  config.order = settings.order;
  config.all_tasks = options.names_targets() ? 0 : 1;
  config.name_tasks = (settings.needs.header.task ? STBPF_NAME_TASKS : 0) |
                      (options.name_cgroups ? STBPF_NAME_CGROUPS : 0);
  config.kernel_has_btf = kernel_has_btf() && !options.btf ? 1 : 0;
  return config;
}

Feeds Session::feeds() const {
  Feeds all;
  if (targets.channels() != nullptr) {
    all.add(*targets.channels());
  }
  if (!summaries->empty()) {
    all.add(summaries->feed());
  }
  return all;
}

void Session::handle_kernel_events() {
  if (targets.cgroup_was_remade() && code.tracker() != nullptr) {
    code.tracker()->reopen_cgroup();
  }
  if (const uint64_t since = shared(maps.control().cpu_changed_at).exchange(0); since != 0) {
    transport.reconnect();
    attachments->reconnect();
    if (trampolines) {
      trampolines->reopen_cpus(since);
    }
    if (code.tracker() != nullptr) {
      code.tracker()->reopen_cpus(since);
    }
  }
}

void Session::stop_probes() {
  if (events != nullptr) {
    events->program().set_live(false);
  }
  if (trampolines) {
    trampolines->finish();
  }
  programs.detach(*attachments);
  maps.wait_for_running_programs();
  visits.end();
  programs.run_once(kEndFunction);
}

Shortfalls Session::shortfalls() const {
  Shortfalls all{.missed = programs.missed_runs() + hooks.missed_runs(),
                 .full_maps = summaries->full_maps()};
  attachments->add_shortfalls(all);
  if (trampolines) {
    trampolines->add_notices(all);
  }
  summaries->add_notices(all);
  notices.add_to(all);
  return all;
}

}  // namespace stbpf
