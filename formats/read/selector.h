#pragma once

#include <memory>

#include "formats/wire/entry_stage.h"

namespace stbpf {

// A stage that keeps some entries, and can rule out a stored packet from its header alone.
//
// An index asks about many packets at once, with a header that spans them. So neither answer may
// turn to false when a header's times reach further, or it has no lane or no tasks.
class Selector : public EntryStage {
 public:
  // Whether a packet may hold something wanted. Of each lane it must reject all, or packets at the
  // two ends, so that those that are left have no gap.
  virtual bool wants(const PacketHeader& header) const = 0;
  // Whether this packet and all after it are too late.
  virtual bool ends_at(const PacketHeader& header) const = 0;

  virtual std::unique_ptr<Selector> for_another_thread() const = 0;
};

}  // namespace stbpf
