#include "loader/load/loaded_programs.h"

#include <fmt/format.h>

#include <algorithm>

#include "formats/base/nearest.h"
#include "formats/base/text.h"
#include "loader/load/adjusting.h"
#include "loader/load/linking.h"
#include "loader/load/own_objects.h"
#include "loader/load/rejection.h"
#include "loader/load/thread_visits.h"
#include "loader/object/sites.h"
#include "loader/returns/return_linkage.h"
#include "loader/system/diagnostics.h"

namespace stbpf {
namespace {

void configure(ObjectFile& object, const stbpf_config& config) {
  const std::vector<Variable> variables = object.variables(STBPF_CONFIG_SECTION);
  if (variables.size() != 1 || variables.front().bytes.size() != sizeof config) {
    throw Error(object.name() + " was not built with this stbpf's header",
                "Include <stbpf/stbpf.bpf.h>, and compile with `stbpf build`.");
  }
  std::ranges::copy(bytes_of(config), variables.front().bytes.begin());
}

std::vector<bpf_program*> probes_of(const LoadedObject& object) {
  std::vector<bpf_program*> probes = object.programs();
  std::erase_if(probes, [](const bpf_program* program) {
    const std::string_view name = bpf_program__name(program);
    return name == kBeginFunction || name == kEndFunction || is_visit(name) ||
           name.starts_with(kLinkedProbePrefix);
  });
  return probes;
}

bool has_program_array(const LoadedObject& object) {
  for (bpf_map* map = nullptr; (map = bpf_object__next_map(object.get(), map)) != nullptr;) {
    if (bpf_map__type(map) == BPF_MAP_TYPE_PROG_ARRAY) {
      return true;
    }
  }
  return false;
}

// Whether a map's `values` has it.
bool is_tail_called(const ObjectFile& object, const bpf_program* probe) {
  const ElfImage::Section* maps = object.elf().section(".maps");
  return maps != nullptr && std::ranges::any_of(maps->relocations, [&](const auto& each) {
           return object.elf().symbols()[each.symbol].name == bpf_program__name(probe);
         });
}

// An object of ABI 1 must go on running, and can follow frame pointers by itself.
bool drop_walker(const Rejection& rejection, const ObjectFile& object, LoadOptions& options) {
  const std::string_view log = rejection.log();
  const bool lacks_room = log.find("combined stack size") != std::string_view::npos ||
                          log.find("frames is too deep") != std::string_view::npos;
  if (!lacks_room || object.abi_version() != 1 || !object.code().uses(STBPF_MARK_USER_STACK) ||
      std::ranges::count(options.without_walker, object.name()) != 0) {
    return false;
  }
  tell(object.name() +
       " leaves too little of the BPF stack to unwind, so its user stacks follow frame pointers");
  options.without_walker.push_back(object.name());
  return true;
}

}  // namespace

LoadedPrograms::LoadedPrograms(Programs& programs, const SharedMaps& maps,
                               const stbpf_config& config, const LoadOptions& options,
                               const EventPoints& events)
    : maps_(maps), config_(config) {
  for (LoadOptions tried = options; !try_to_load(programs, tried, events);) {
    points_.clear();
    support_ = {};
    follower_.reset();
    objects_.clear();
    images_.clear();
    call_lists_.clear();
  }
}

// False if it has changed `options` for another try.
bool LoadedPrograms::try_to_load(Programs& programs, LoadOptions& options,
                                 const EventPoints& events) {
  for (ObjectFile& object : programs.objects()) {
    configure(object, config_);
    const Bytes image = images_.emplace_back(linked_image(object, options));
    call_lists_.push_back(listed_calls(object));
    const LoadedObject& opened = objects_.emplace_back(object.name(), image, maps_, options.btf);
    adjust(opened, object.adjustments());
    if (config_.kernel_has_btf == 0) {
      disable_visits(opened);
    }
    support_.returns.freedoms[opened.get()] = site_freedom(object);
    if (bpf_map* table = bpf_object__find_map_by_name(opened.get(), kStackTableMap)) {
      bpf_map__set_autocreate(table, saves_stacks(object));
    }
  }
  for (const std::string& attachment : options.attachments) {
    add_given_point(programs, attachment);
  }
  events_ = events.has_object ? &objects_.back() : nullptr;
  add_declared_points(programs);
  add_event_points(events);
  std::ranges::for_each(points_, [](const AttachPoint& point) { prepare_to_load(point); });
  support_user_probes(options);
  for (size_t index = 0; index < objects_.size(); ++index) {
    prepare_to_load(objects_[index].get(), support_.uses_multi);
    keep_awake(objects_[index], programs.objects()[index].adjustments());
    try {
      verify_as_written(objects_[index], programs.objects()[index].adjustments(), points_, maps_,
                        options.btf);
      objects_[index].load();
    } catch (const Rejection& rejection) {
      if (!drop_walker(rejection, programs.objects()[index], options)) {
        throw explain(rejection, programs.objects()[index], options.verifier_log);
      }
      return false;
    }
  }
  return true;
}

void LoadedPrograms::support_user_probes(const LoadOptions& options) {
  if (std::ranges::none_of(points_, is_user_probe, &AttachPoint::kind)) {
    return;
  }
  // The programs in a program array must all be of one kind, and kprobes may be among them.
  support_.uses_multi = std::ranges::none_of(objects_,
                                             [this](const LoadedObject& each) {
                                               return &each != events_ && has_program_array(each);
                                             }) &&
                        should_use_uprobe_multi(config_.all_tasks == 0);
  support_.returns.allows_kernel_probe = options.fast_returns;
  LoadedObject& follower =
      follower_.emplace(open_own_object("follower", maps_, options.btf, &config_));
  support_.follower = follower.get();
  bpf_program__set_autoload(follower.program("witness"), support_.uses_multi);
  bpf_program__set_autoload(follower.program("at_gate"), config_.kernel_has_btf != 0);
  prepare_to_load(follower.get(), support_.uses_multi);
  try {
    follower.load();
  } catch (const Rejection& rejection) {
    throw Error(fmt::format("this kernel cannot run stbpf's user probes: {}:\n{}", rejection.what(),
                            rejection.log()),
                "stbpf needs Linux 6.1 or later.");
  }
}

void LoadedPrograms::add_event_points(const EventPoints& events) {
  support_.finder = events.finder;
  for (const auto& [probe, where] : events.points) {
    AttachPoint& point = points_.emplace_back(where);
    point.object = events_->get();
    point.program = events_->program(probe);
    point.kind = declared_point(point.object, point.program).kind;
    if (events.uses_kprobe_multi && is_kprobe(point.kind)) {
      bpf_program__set_expected_attach_type(point.program, BPF_TRACE_KPROBE_MULTI);
    }
  }
}

// The same point twice would report everything twice.
void LoadedPrograms::add_point(AttachPoint point) {
  if (std::ranges::count(points_, point) != 0) {
    return;
  }
  if (is_bound_to_target(point) &&
      std::ranges::count(points_, point.program, &AttachPoint::program) != 0) {
    throw UsageError(
        fmt::format("the {} probe {} can have only one target", point.kind,
                    bpf_program__name(point.program)),
        "Write a probe for each, or use a kprobe or raw_tp probe, which can have many.");
  }
  points_.push_back(std::move(point));
}

// The name is a probe's, or a program's for all of its probes whose sections name no target.
void LoadedPrograms::add_given_point(Programs& programs, std::string_view attachment) {
  const auto [name, target] = split_assignment(attachment, "--attach PROBE=TARGET");
  bool found = false;
  std::vector<std::string> known;
  for (size_t index = 0; index < objects_.size(); ++index) {
    const LoadedObject& object = objects_[index];
    for (bpf_program* probe : probes_of(object)) {
      AttachPoint point = declared_point(object.get(), probe);
      const std::string own = known.emplace_back(bpf_program__name(probe));
      if (names_probe(name, programs.objects()[index], own, point.target.empty())) {
        point.target = trimmed(target);
        point.is_optional = false;
        if (point.target.empty() && needs_target(point)) {
          throw UsageError(fmt::format("--attach {} names no target", attachment),
                           fmt::format("Write {}={}.", name, target_form(point.kind)));
        }
        add_point(std::move(point));
        found = true;
      }
    }
  }
  if (!found) {
    throw UsageError(fmt::format("there is no probe called {} to attach", name),
                     known.empty() ? "It is for a program's probes. An event names its own place."
                                   : fmt::format("{}The probes are: {}.", did_you_mean(name, known),
                                                 fmt::join(known, ", ")));
  }
}

void LoadedPrograms::add_declared_points(Programs& programs) {
  for (size_t index = 0; index < objects_.size(); ++index) {
    const LoadedObject& object = objects_[index];
    for (bpf_program* probe : probes_of(object)) {
      const AttachPoint point = declared_point(object.get(), probe);
      if (std::ranges::count(points_, probe, &AttachPoint::program) != 0) {
        continue;
      }
      if (!point.target.empty() || !needs_target(point)) {
        points_.push_back(point);
      } else if (&object == events_ ? !has_program_array(object)
                                    : !is_tail_called(programs.objects()[index], probe)) {
        throw UsageError(
            fmt::format("{}: the {} probe {} has no target", object.name(), point.kind,
                        bpf_program__name(probe)),
            fmt::format("Name one with --attach {}={}, or with --attach {}=... for all of the "
                        "program's probes. --skip leaves a probe out.",
                        bpf_program__name(probe), target_form(point.kind),
                        short_name(object.name())));
      }
    }
  }
}

// The probes of listed calls come last and leave first, so they begin no work that nothing ends.
void LoadedPrograms::attach(Attachments& attachments) {
  std::vector<AttachPoint> points = points_;
  const auto listed = std::stable_partition(points.begin(), points.end(), [&](auto& point) {
    return point.type() != BPF_PROG_TYPE_RAW_TRACEPOINT || point.target != "sys_exit" ||
           call_lists_[index_of(point)].empty();
  });
  attachments.attach({points.begin(), listed}, support_);
  missed_before_on_ = missed_by_switched();
  for (const AttachPoint& point : std::span(listed, points.end())) {
    const size_t index = index_of(point);
    const CallExits::Source source{objects_[index], images_[index], point.program,
                                   call_lists_[index]};
    if (auto exits = CallExits::attach(source, maps_, config_, attachments)) {
      call_exits_.push_back(std::move(exits));
    } else {
      attachments.attach_in_kernel(point);
    }
  }
  images_ = {};
}

size_t LoadedPrograms::index_of(const AttachPoint& point) const {
  return std::ranges::find(objects_, point.object, &LoadedObject::get) - objects_.begin();
}

void LoadedPrograms::detach(Attachments& attachments) {
  std::ranges::for_each(call_exits_, &CallExits::stop);
  missed_until_off_ = missed_by_switched();
  attachments.detach();
}

void LoadedPrograms::run_once(std::string_view function) const {
  maps_.set_target(config_.self, true);
  for (const LoadedObject& object : objects_) {
    if (const bpf_program* program = object.program(function)) {
      object.run_once(program);
    }
  }
  maps_.set_target(config_.self, false);
}

// These probes are attached for longer than they are switched on. What the kernel skips outside
// that time, as it does during the loader's own calls of bpf(), is not missing.
uint64_t LoadedPrograms::missed_by_switched() const {
  uint64_t missed = events_ != nullptr ? events_->missed_runs() : 0;
  for (const auto& exits : call_exits_) {
    missed += exits->missed_runs();
  }
  return missed;
}

uint64_t LoadedPrograms::missed_runs() const {
  uint64_t missed =
      (missed_until_off_ ? *missed_until_off_ : missed_by_switched()) - missed_before_on_;
  for (const LoadedObject& object : objects_) {
    missed += &object != events_ ? object.missed_runs() : 0;
  }
  return missed;
}

}  // namespace stbpf
