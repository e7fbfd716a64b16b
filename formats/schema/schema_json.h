#pragma once

#include <nlohmann/json_fwd.hpp>

#include "formats/schema/schema.h"

namespace stbpf {

// An object with the members "mode", "probes", "types" and "events", for metadata.json.
nlohmann::json schema_to_json(const Schema& schema);

// Reads those members of an untrusted object, and ignores any others. Throws an Error that says
// which one is wrong.
Schema schema_from_json(const nlohmann::json& metadata);

}  // namespace stbpf
