#pragma once

#include <poll.h>

#include <functional>
#include <optional>
#include <vector>

#include "loader/capture/tracing.h"

namespace stbpf {

// How a capture ended.
struct Ending {
  Shortfalls shortfalls;
  std::optional<int> command_status;
  bool with_targets = false;  // they ended it, and not the other way round
};

// Blocks the signals that a Vigil listens for. Call it before any thread is started.
void hold_signals();

// Starts the targets, then waits for work or for a reason to stop.
class Vigil {
 public:
  // The longest wait when nothing is happening.
  static constexpr Duration kDoze = std::chrono::seconds(1);

  // The run also ends when one of `alarms` is ready.
  Vigil(Tracing& tracing, std::span<const pollfd> alarms);

  // Waits for that long at most. False once the run should end.
  bool wait(Duration timeout);
  // How often SIGUSR2 has come since the last call.
  uint64_t take_snapshot_signals() { return std::exchange(snapshot_signals_, 0); }

  // Calls `round` again and again, on another thread, while `work` runs.
  void keep_up(const std::function<void()>& round, const std::function<void()>& work);

  // Ends the command. Call it after the last round.
  Ending end();

  // Waits until `done` is readable. False if the user insists on leaving first.
  bool wait_for_output(int done);

 private:
  bool read_signals();

  Tracing& tracing_;
  Descriptor signals_;
  std::vector<pollfd> watched_;  // signals, then what wakes, then alarms, then processes
  size_t first_alarm_ = 0;
  size_t first_process_ = 0;
  size_t processes_left_ = 0;
  uint64_t deadline_ = UINT64_MAX;
  std::optional<uint64_t> signalled_at_;
  uint64_t snapshot_signals_ = 0;
  bool with_targets_ = false;
};

}  // namespace stbpf
