#include "formats/exports/output_formats.h"

#include <algorithm>

#include "formats/base/error.h"

namespace stbpf {

std::optional<Format> find_format(std::string_view name) {
  const auto* found = std::ranges::find(kFormatNames, name);
  if (found == kFormatNames.end()) {
    return std::nullopt;
  }
  return static_cast<Format>(found - kFormatNames.begin());
}

Format implied_format(const std::optional<Path>& path) {
  std::string ending = path ? path->extension().string() : "";
  std::ranges::transform(ending, ending.begin(), [](unsigned char c) { return std::tolower(c); });
  if (ending == ".svg") {
    return Format::flamegraph;
  }
  if (ending == ".folded") {
    return Format::folded;
  }
  return ending == ".pprof" ? Format::pprof : Format::text;
}

HeaderNeeds output_needs(const RenderOptions& options, const Schema& schema) {
  return header_needs(options, schema);
}

void check_output(const RenderOptions& options, std::span<const Schema* const> /*schemas*/,
                  const std::optional<Path>& /*path*/, bool /*force*/) {
  if (options.format > Format::xml) {
    throw UsageError("this build cannot write " + std::string(format_name(options.format)));
  }
}

std::unique_ptr<Renderer> make_output(const RenderOptions& options, std::span<const Source> sources,
                                      const std::optional<Path>& path, bool force) {
  check_output(options, {}, path, force);
  return make_renderer(options, sources, path);
}

}  // namespace stbpf
