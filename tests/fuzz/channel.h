#pragma once

#include "formats/base/bytes.h"

namespace stbpf {

// The input is what a process does to its channel. Aborts if the loader's packets break a promise.
void fuzz_channel(Bytes input);

}  // namespace stbpf
