#pragma once

#include <functional>

#include "loader/capture/vigil.h"

namespace stbpf {

// Where a capture's packets go. Every call comes from one thread, which is not the draining one.
struct Destination {
  PacketSink& sink;
  std::function<void(const Shortfalls&)> before_finish;
  int pipe = -1;  // the run ends when this loses its reader
};

// Runs a capture to its end, and finishes the sink. If the sink throws, it stops the probes and
// the command, and throws that.
Ending stream(Tracing& tracing, const Destination& destination);

}  // namespace stbpf
