/// Parses rates, including the forms that preheat prints. All throw Fault::bad_input.
#pragma once

#include <cstdint>
#include <string_view>

namespace preheat::daemon {

/// "50M" or "50 MB/s", of at least 64 KiB a second.
[[nodiscard]] std::uint64_t parse_byte_rate(std::string_view text);
[[nodiscard]] inline double parse_bandwidth(std::string_view text) {
  return static_cast<double>(parse_byte_rate(text));
}

/// "40e12", "40 TFLOP/s" or "40 TFLOPS", of at least a million a second.
[[nodiscard]] double parse_flops(std::string_view text);

}  // namespace preheat::daemon
