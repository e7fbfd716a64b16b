#pragma once

// Text is made in parts, on several threads, and written in order. The bytes are those that one
// thread would write. A part is a stretch cut from the stream, which its thread merges too, or else
// copies of entries.

#include "formats/base/output.h"
#include "formats/output/common/renderer.h"

namespace stbpf {

// One of these, the lead, has the real output. Others of its kind make parts of the text for it.
class PartRenderer : public Renderer {
 public:
  // Whether the text of these entries owes nothing to those before them, but for whether a line is
  // open.
  virtual bool stands_alone(std::span<const Entry> /*entries*/) const { return true; }
  // False if they are written sooner than they are copied.
  virtual bool is_worth_copying(std::span<const Entry> /*entries*/) const { return true; }

  // For the lead: writes text that another made.
  virtual void write_part(std::string_view text, bool needs_new_line) = 0;

  // For the others: what follows comes after text that this renderer has not seen.
  virtual void begin_part() {}
  // Whether the part, so far, must begin on a new line.
  virtual bool part_needs_new_line() const { return false; }
};

using MakePartRenderer = std::unique_ptr<PartRenderer> (*)(const RenderOptions& options,
                                                           std::span<const Source> sources,
                                                           Output output);

template <typename Kind>
std::unique_ptr<PartRenderer> make_part_renderer(const RenderOptions& options,
                                                 std::span<const Source> sources, Output output) {
  return std::make_unique<Kind>(options, sources, std::move(output));
}

// Uses up to options.threads threads, the caller's among them. A small output starts none.
std::unique_ptr<Renderer> make_parallel_renderer(MakePartRenderer make,
                                                 const RenderOptions& options,
                                                 std::span<const Source> sources, Output output);

}  // namespace stbpf
