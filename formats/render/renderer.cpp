#include "formats/render/renderer.h"

#include "formats/render/stream_renderers.h"

namespace stbpf {

HeaderNeeds header_needs(const RenderOptions& options, const Schema& schema) {
  if (options.format != Format::text || options.annotate) {
    return {true, true};
  }
  // What an address means depends on when it was taken, and a user address on whose it is.
  HeaderNeeds needs;
  for (const Event& event : schema.events) {
    if (event.kind == EventKind::structure && options.stack_style != StackStyle::addresses) {
      const Extent& extent = schema.types[event.type].extent;
      needs.time |= extent.kernel_addresses || extent.user_addresses;
      needs.task |= extent.user_addresses;
    }
  }
  return needs;
}

std::unique_ptr<Renderer> make_renderer(const RenderOptions& options,
                                        std::span<const Source> sources,
                                        const std::optional<Path>& path) {
  Output output = path ? Output::create(*path) : Output::standard();
  switch (options.format) {
    case Format::json: return make_json_renderer(options, sources, std::move(output));
    case Format::xml: return make_xml_renderer(options, sources, std::move(output));
    default: return make_text_renderer(options, sources, std::move(output));
  }
}

}  // namespace stbpf
