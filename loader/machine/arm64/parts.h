#pragma once

#include "loader/machine/architecture.h"
#include "loader/machine/frames.h"

namespace stbpf::arm64 {

std::unique_ptr<Decoder> make_decoder(const Architecture& architecture);

bool read_operand(const Architecture& architecture, std::string_view text,
                  const SymbolLookup& look_up, stbpf_operand& operand);

std::vector<RuleRange> refine(const CoarseFunction& function, size_t& instructions_left);

// The second is for a 32-bit task, whose frames are not followed.
extern const Machine kWide, kNarrow;

}  // namespace stbpf::arm64
