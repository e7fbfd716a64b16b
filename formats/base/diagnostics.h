#pragma once

#include <string>
#include <string_view>

namespace stbpf {

// Writes "stbpf: MESSAGE" to standard error. A message may quote untrusted text, so control
// characters other than newline and tab are escaped.
void tell(std::string_view message);

// `text` with what a terminal would act on shown as \xNN.
std::string printable(std::string_view text);

}  // namespace stbpf
