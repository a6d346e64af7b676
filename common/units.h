/// Sizes, counts, durations and rates, as people type and read them.
#pragma once

#include <chrono>
#include <cstdint>
#include <limits>
#include <string>
#include <string_view>

namespace preheat {

using Seconds = std::chrono::duration<double>;

constexpr std::uint64_t kibibyte = 1024;
constexpr std::uint64_t mebibyte = 1024 * kibibyte;
constexpr std::uint64_t gibibyte = 1024 * mebibyte;

// The parsers ignore letter case and blanks, and throw Fault::bad_input with the accepted forms.

/// "20G" and "20 GiB" are binary, as in Slurm; "20 GB" is decimal.
[[nodiscard]] std::uint64_t parse_bytes(std::string_view text);
/// "1000000", "1_000_000", "1e6" or "2^20".
[[nodiscard]] std::uint64_t parse_count(std::string_view text);
/// A count from 1 to `largest`.
[[nodiscard]] std::uint64_t parse_count_up_to(std::string_view text, std::uint64_t largest);
template <typename Integer = std::uint32_t>
[[nodiscard]] Integer parse_positive(std::string_view text) {
  return static_cast<Integer>(parse_count_up_to(text, std::numeric_limits<Integer>::max()));
}
/// "500ms", "2s", "5 min", "1.5h" or "30d"; or as in Slurm, "10:00" for ten minutes, "1:30:00" or
/// "2-12" for 60 hours. A bare number is seconds.
[[nodiscard]] std::chrono::milliseconds parse_duration(std::string_view text);

/// "1.50 GiB".
[[nodiscard]] std::string format_bytes(std::uint64_t bytes);
/// "3.01 TB/s" for the unit "B/s": three digits and a decimal prefix.
[[nodiscard]] std::string format_rate(double rate, std::string_view unit);
/// "12.7 µs", "3.50 s", "2.00 h".
[[nodiscard]] std::string format_duration(Seconds duration);
[[nodiscard]] inline std::string format_seconds(double seconds) {
  return format_duration(Seconds(seconds));
}

}  // namespace preheat
