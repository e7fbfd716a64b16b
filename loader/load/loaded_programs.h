#pragma once

#include <deque>
#include <vector>

#include "loader/attach/attachments.h"
#include "loader/load/call_exits.h"
#include "loader/load/load_options.h"
#include "loader/load/loaded_object.h"
#include "loader/object/programs.h"

namespace stbpf {

// Where the probes that the loader has made for events go. They are in the last of the programs.
struct EventPoints {
  struct Point {
    std::string probe;
    AttachPoint where;  // with no object, program or kind yet
  };

  std::vector<Point> points{};
  bool has_object = false;
  bool uses_kprobe_multi = false;
  PlaceFinder* finder = nullptr;  // with the places, it lasts until they are attached
};

// The programs of a run, in the kernel and not attached.
class LoadedPrograms {
 public:
  LoadedPrograms(Programs& programs, const SharedMaps& maps, const stbpf_config& config,
                 const LoadOptions& options, const EventPoints& events);

  // In the order of Programs::objects().
  const std::deque<LoadedObject>& objects() const { return objects_; }
  std::span<const AttachPoint> points() const { return points_; }
  // Attaches the probes where their sections and --attach say. This outlasts `attachments`.
  void attach(Attachments& attachments);
  void detach(Attachments& attachments);

  // Runs kBeginFunction or kEndFunction in each program that has it. Call it only while no probe
  // is attached, because the loader is a target meanwhile.
  void run_once(std::string_view function) const;

  uint64_t missed_runs() const;

 private:
  bool try_to_load(Programs& programs, LoadOptions& options, const EventPoints& events);
  void add_event_points(const EventPoints& events);
  void add_point(AttachPoint point);
  void add_given_point(Programs& programs, std::string_view attachment);
  void add_declared_points(Programs& programs);
  uint64_t missed_by_switched() const;
  size_t index_of(const AttachPoint& point) const;
  void support_user_probes(const LoadOptions& options);

  const SharedMaps& maps_;
  stbpf_config config_;
  const LoadedObject* events_ = nullptr;
  std::deque<LoadedObject> objects_;
  std::vector<std::vector<uint8_t>> images_;  // of the objects, until they are attached
  std::vector<CallList> call_lists_;          // the same
  std::vector<std::unique_ptr<CallExits>> call_exits_;
  std::vector<AttachPoint> points_;
  std::optional<LoadedObject> follower_;
  UserProbeSupport support_;
  uint64_t missed_before_on_ = 0;
  std::optional<uint64_t> missed_until_off_;
};

}  // namespace stbpf
