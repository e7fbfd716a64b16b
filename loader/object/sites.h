#pragma once

#include "formats/schema/schema.h"
#include "loader/object/event_types.h"
#include "loader/object/object_file.h"

namespace stbpf {

// Adds an event to the schema for each of the object's output calls and summaries, and writes
// their plans into its image (see <stbpf/sites.h>). Call it once, before the image is opened.
// Throws an Error that names the call or the map at fault.
// `kernel` is for an object that is about to run.
void plan_sites(ObjectFile& object, Schema& schema, KernelTypes* kernel = nullptr);

// If it does not, leave out the map kStackTableMap, which is large.
bool saves_stacks(ObjectFile& object);
inline constexpr const char* kStackTableMap = "stbpf_stacks";

}  // namespace stbpf
