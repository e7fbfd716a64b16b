#include "formats/merge/merger.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "formats/base/units.h"

namespace stbpf {
namespace {

constexpr uint64_t kNoLimit = std::numeric_limits<uint64_t>::max();

// Taking a run of entries is quicker than taking them singly, but ends in a mispredicted branch.
constexpr size_t kWorthwhileRun = 6;

// After the window found the numbers sparse, as under a filter, it rests for this many turns.
constexpr uint32_t kWindowRest = 64;

// A stretch and its text should stay in the cache, but each lane should have many entries in it.
constexpr size_t kLeastStretch = 128 * kKiB;
constexpr size_t kStretchPerLane = 4 * kKiB;
constexpr size_t kAmpleStretch = kMiB;
// Floors pass so many stretches at once only after a writer has stalled.
constexpr size_t kMostStretches = 24;

uint64_t first_time(const LaneTree& lanes) {
  return lanes.empty() ? kNoLimit : lanes[lanes.first()].time();
}

// The limit for what is below `bound`. Of two entries with one time, the numbered one is first.
uint64_t before(uint64_t bound) {
  return bound == 0 || bound == kNoLimit ? bound : bound - 1;
}

bool is_untimed(const PacketHeader& header) {
  return header.size != 0 && header.end.time == 0;
}

}  // namespace

Merger::Merger(uint16_t source, std::span<const Packet> stretch) : source_(source) {
  for (const Packet& packet : stretch) {
    push(lane_of(packet.header, group_of(packet.header)), packet);
  }
  close();
}

Merger::Group& Merger::group_of(const PacketHeader& header) {
  if (header.order != STBPF_ORDER_PER_CPU) {
    return header.order == STBPF_ORDER_CLOCK ? clock_ : sequence_;
  }
  return cpus_[header.cpu];
}

Merger::Lane& Merger::lane_of(const PacketHeader& header, Group& group) {
  const uint64_t id = lane_id(header);
  auto found = lanes_.find(id);
  if (found == lanes_.end()) {
    found = lanes_.emplace(id, Lane{{group.by_clock, source_}, &group, header.start}).first;
    found->second.place = group.lanes.add(found->second.queue);
  }
  return found->second;
}

void Merger::add_loss(Group& group, const PacketHeader& header, const Position& from,
                      const Position& to, LossCause cause) {
  group.losses.add({.count = to.entries - from.entries,
                    .after_key = group.by_clock ? from.time : from.sequence,
                    .last_key = group.by_clock ? to.time : to.sequence,
                    .cpu = header.cpu,
                    .lane = header.lane,
                    .packet_flags = header.flags,
                    .cause = cause},
                   group.by_clock);
}

void Merger::push(Lane& lane, const Packet& packet) {
  lane.queue.push(packet);
  lane.group->lanes.update(lane.place);
}

void Merger::add(const Packet& packet) {
  const PacketHeader& header = packet.header;
  Group* group = &group_of(header);
  time_floor_ = std::max<uint64_t>(time_floor_, header.time_floor);
  const uint64_t earlier_floor =
      std::exchange(group->floor, std::max<uint64_t>(group->floor, header.sequence_floor));
  if (!packet.is_beacon()) {
    Lane& lane = lane_of(header, *group);
    group = lane.group;
    if (header.start.entries > lane.end.entries) {
      add_loss(*group, header, lane.end, header.start, STBPF_LOSS_DAMAGED);
    }
    lane.end = header.end;
    if (packet.is_loss()) {
      // Floors hold for lost entries too, so these cannot lie below the floor that came before.
      Position from = header.start;
      if (earlier_floor <= std::min<uint64_t>(header.end.sequence, kNoLimit - 1)) {
        from.sequence = std::max<uint64_t>(from.sequence, before(earlier_floor));
      }
      add_loss(*group, header, from, header.end, static_cast<LossCause>(header.loss_cause));
    } else {
      has_untimed_ |= is_untimed(header);
      push(lane, packet);
    }
  }
  if (group != &sequence_ && group != &clock_) {
    busy_cpus_.push_back(group);
  }
}

void Merger::close() {
  closed_ = true;
  for (auto& [cpu, group] : cpus_) {
    busy_cpus_.push_back(&group);
  }
}

std::span<const Entry> Merger::next() {
  batch_.clear();
  while (!busy_cpus_.empty() && !batch_.full()) {
    fill(*busy_cpus_.back(), kNoLimit);
    if (!batch_.full()) {
      busy_cpus_.pop_back();
    }
  }
  if (batch_.size != 0 || (!closed_ && time_floor_ == 0)) {
    return {batch_.entries.data(), batch_.size};
  }
  load_window();
  if (!window_.empty()) {
    return next_from_window();
  }
  fill_interleaved();
  return {batch_.entries.data(), batch_.size};
}

// Three things are placed by when their packets are added, and not by their keys alone: losses,
// entries in clock order among ones with no time, and the CPUs of a raw capture.
bool Merger::is_steady() const {
  return cpus_.empty() && sequence_.losses.empty() && clock_.losses.empty() &&
         (!has_untimed_ || !clock_.lanes.has_lanes());
}

bool Merger::would_stop_cuts(const PacketHeader& header) const {
  if (!is_steady()) {
    return false;
  }
  const auto lane = lanes_.find(lane_id(header));
  return header.loss_cause != STBPF_LOSS_NONE ||
         (lane != lanes_.end() && header.start.entries > lane->second.end.entries) ||
         ((has_untimed_ || is_untimed(header)) &&
          (clock_.lanes.has_lanes() || header.order == STBPF_ORDER_CLOCK));
}

// The second term keeps the time linear, however many lanes there are.
size_t Merger::stretch_size() const {
  return std::clamp(kStretchPerLane * lanes_.size(), kLeastStretch, kAmpleStretch) +
         sizeof(PacketHeader) * lanes_.size();
}

std::optional<std::vector<Packet>> Merger::take_stretch() {
  std::vector<Packet> stretch;
  if (time_floor_ == 0) {
    return stretch;
  }
  const uint64_t settled = settled_time();
  const size_t most = kMostStretches * stretch_size();
  LaneShares numbered(sequence_.lanes, {before(sequence_.floor), settled, false}, most);
  // One in clock order comes before the first numbered entry that is later than it.
  const uint64_t later = std::max(numbered.latest_time(), numbered.next_time().value_or(kNoLimit));
  LaneShares timed(clock_.lanes, {kNoLimit, std::min(settled, before(later)), false}, most);
  if (numbered.size() + timed.size() > most) {
    return std::nullopt;
  }
  take_shares(sequence_, numbered, stretch);
  take_shares(clock_, timed, stretch);
  return stretch;
}

void Merger::take_shares(Group& group, LaneShares& shares, std::vector<Packet>& to) {
  if (shares.size() != 0) {
    shares.take(to);
    group.last_key = shares.last_key();
    group.last_time = shares.last_time();
  }
}

// No entry at or before this time is still to be added.
uint64_t Merger::settled_time() const {
  return closed_ ? kNoLimit : time_floor_ - 1;
}

// It is for lanes that alternate. Losses need the tournament, to be put in their gaps.
void Merger::load_window() {
  LaneTree& lanes = sequence_.lanes;
  if (!window_.empty() || sequence_.in_runs || lanes.empty() || !sequence_.losses.empty()) {
    return;
  }
  const uint64_t floor = closed_ ? kNoLimit : sequence_.floor;
  const uint64_t first = lanes[lanes.first()].key();
  if (first >= floor || floor - first < SequenceWindow::least_width(lanes)) {
    return;
  }
  if (turns_without_window_ != 0) {
    --turns_without_window_;
    return;
  }
  const size_t busy_lanes = window_.load(lanes, floor);
  sequence_.in_runs = busy_lanes == 1;
  turns_without_window_ = busy_lanes == 0 ? kWindowRest : 0;
}

std::span<const Entry> Merger::next_from_window() {
  const uint64_t time_limit = std::min(settled_time(), first_time(clock_.lanes));
  const Entry& first = window_.first();
  if (first.time > time_limit) {
    fill(clock_, std::min(settled_time(), before(first.time)));
    return {batch_.entries.data(), batch_.size};
  }
  // Damage can be heard of after the window was loaded.
  place_losses(sequence_, first.sequence);
  if (batch_.size != 0) {
    return {batch_.entries.data(), batch_.size};
  }
  const std::span<const Entry> run =
      window_.take(time_limit, sequence_.losses.empty() ? EntryBatch::kCapacity : 1);
  sequence_.last_key = run.back().sequence;
  sequence_.last_time = run.back().time;
  return run;
}

void Merger::fill_interleaved() {
  const uint64_t settled = settled_time();
  for (size_t size_before = kNoLimit; batch_.size != size_before;) {
    size_before = batch_.size;
    fill(sequence_, std::min(settled, first_time(clock_.lanes)));
    fill(clock_, std::min(settled, before(first_time(sequence_.lanes))));
  }
}

// Moves entries to the batch while they are below the group's floor and at most `time_limit`.
void Merger::fill(Group& group, uint64_t time_limit) {
  const bool unbounded = closed_ || group.by_clock;
  const LaneQueue::Limits limits{
      .key = unbounded ? kNoLimit : group.floor - 1, .time = time_limit, .dense = false};
  while (!group.lanes.empty() && !batch_.full()) {
    const LaneQueue& lane = group.lanes[group.lanes.first()];
    if (lane.time() > time_limit || (!unbounded && lane.key() >= group.floor)) {
      return;
    }
    if (!group.losses.empty()) [[unlikely]] {
      place_losses(group, lane.key());
      if (batch_.full()) {
        return;
      }
      // A loss may be due before any entry in clock order, and at any gap otherwise.
      take_run(group, {group.by_clock ? lane.key() : limits.key, time_limit, true});
    } else if (group.in_runs) {
      take_run(group, limits);
    } else {
      take_singly(group, limits);
    }
    group.last_time = batch_.entries[batch_.size - 1].time;
  }
  if (group.lanes.empty() && !group.losses.empty()) [[unlikely]] {
    flush_losses(group);
  }
}

void Merger::take_run(Group& group, LaneQueue::Limits limits) {
  const size_t size_before = batch_.size;
  const size_t place = group.lanes.first();
  limits.key = std::min(limits.key, group.lanes.lead_of_first());
  group.last_key = group.lanes[place].take_run(batch_, limits);
  group.lanes.update(place);
  group.in_runs = batch_.size - size_before >= kWorthwhileRun;
}

// Goes on until a limit is reached, or one lane has had many entries in a row.
void Merger::take_singly(Group& group, const LaneQueue::Limits& limits) {
  LaneTree& lanes = group.lanes;
  size_t place = lanes.first();
  size_t in_a_row = 0;
  while (!lanes.empty() && !batch_.full() && in_a_row < 2 * kWorthwhileRun) {
    LaneQueue& lane = lanes[place];
    if (lane.key() > limits.key || lane.time() > limits.time) {
      break;
    }
    group.last_key = lane.key();
    lane.take_one(batch_);
    const size_t next = lanes.update(place);
    in_a_row = (in_a_row + 1) * static_cast<size_t>(next == place);
    place = next;
  }
  group.in_runs = in_a_row == 2 * kWorthwhileRun;
}

// Reports the losses that belong before the entry with `next_key`.
void Merger::place_losses(Group& group, uint64_t next_key) {
  while (!batch_.full()) {
    const uint64_t gap = next_key > group.last_key ? next_key - group.last_key - 1 : 0;
    const auto loss = group.by_clock ? group.losses.take_begun_before(next_key)
                                     : group.losses.take_for_gap(next_key, gap);
    if (!loss) {
      return;
    }
    group.last_key += group.by_clock ? 0 : std::min(gap, loss->count);
    put_loss(group, *loss);
  }
}

// With no entry waiting, the floor stands in for the next one.
void Merger::flush_losses(Group& group) {
  place_losses(group, closed_ ? kNoLimit : group.by_clock ? time_floor_ : group.floor);
}

void Merger::put_loss(const Group& group, const Loss& loss) {
  Entry& entry = batch_.entries[batch_.size++] = Entry{};
  entry.time = group.last_time;
  entry.task = batch_.keep(Task{});
  entry.lost = loss.count;
  entry.cpu = loss.cpu;
  entry.lane = loss.lane;
  entry.source = source_;
  entry.loss_cause = loss.cause;
  entry.packet_flags = loss.packet_flags & STBPF_PACKET_TIMED;
}

}  // namespace stbpf
