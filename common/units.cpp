#include "common/units.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <span>

#include "common/error.h"
#include "common/text.h"
#include "common/typed.h"

namespace preheat {
namespace {

struct Unit {
  std::string_view spellings;
  double factor;
};

/// Below this a double still converts to any of our integer types.
constexpr double largest_quantity = 9e18;

std::optional<double> parse_quantity(std::string_view text, std::span<const Unit> units) {
  const std::string typed = lower_case(trim(plain_typing(text)));
  const auto number_end = std::min(typed.find_first_not_of("0123456789."), typed.size());
  const auto number = parse_number<double>(std::string_view(typed).substr(0, number_end));
  const auto suffix = trim(std::string_view(typed).substr(number_end));
  if (!number) return std::nullopt;
  for (const auto& unit : units) {
    const auto spellings = split(unit.spellings, " ");
    const bool meant = suffix.empty() || std::ranges::count(spellings, suffix) > 0;
    if (meant && *number * unit.factor < largest_quantity) return *number * unit.factor;
    if (meant) break;
  }
  return std::nullopt;
}

/// "1h30min" or "1 h 30 min", where each part has its unit.
std::optional<double> parse_sum(std::string_view text, std::span<const Unit> units) {
  constexpr std::string_view digits = "0123456789.";
  const auto next_part = [&] {
    return text.find_first_of(digits, text.find_first_not_of(digits, text.find_first_of(digits)));
  };
  if (next_part() == std::string_view::npos) return parse_quantity(text, units);
  double sum = 0;
  while (!text.empty()) {
    const auto part = text.substr(0, next_part());
    const auto quantity = parse_quantity(part, units);
    if (!quantity || parse_number<double>(trim(part))) return std::nullopt;
    sum += *quantity;
    text.remove_prefix(part.size());
  }
  return sum;
}

/// The forms of srun's --time, in milliseconds: MINUTES:SECONDS, HOURS:MINUTES:SECONDS, and
/// DAYS-HOURS with minutes and seconds after it or not.
std::optional<double> parse_slurm_duration(std::string_view text) {
  constexpr std::array seconds_in{86400.0, 3600.0, 60.0, 1.0};
  const bool has_days = text.find('-') != std::string_view::npos;
  const auto colons = static_cast<std::size_t>(std::ranges::count(text, ':'));
  if (colons > 2) return std::nullopt;
  double seconds = 0;
  for (auto unit = has_days ? 0 : seconds_in.size() - 1 - colons;; ++unit) {
    const auto end = text.find(unit == 0 ? '-' : ':');
    const auto number = parse_number<std::uint32_t>(text.substr(0, end));
    if (!number) return std::nullopt;
    seconds += *number * seconds_in.at(unit);
    if (end == std::string_view::npos) return 1e3 * seconds;
    text.remove_prefix(end + 1);
  }
}

std::string three_digits(double value, std::string_view unit) {
  const int decimals = value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
  return fmt::format("{:.{}f} {}", value, decimals, unit);
}

}  // namespace

std::uint64_t parse_bytes(std::string_view text) {
  static constexpr std::array<Unit, 9> units{{{"b byte bytes", 1},
                                              {"k ki kib", 0x1p10},
                                              {"m mi mib", 0x1p20},
                                              {"g gi gib", 0x1p30},
                                              {"t ti tib", 0x1p40},
                                              {"kb", 1e3},
                                              {"mb", 1e6},
                                              {"gb", 1e9},
                                              {"tb", 1e12}}};
  const auto bytes = parse_quantity(text, units);
  if (!bytes && text.find(',') != std::string_view::npos) {
    fail(Fault::bad_input, "\"{}\" is not a size: a comma is ambiguous; write 1.5G or 1500M", text);
  }
  if (!bytes) fail(Fault::bad_input, "\"{}\" is not a size; write it like 512M or 20 GiB", text);
  return static_cast<std::uint64_t>(*bytes);
}

std::uint64_t parse_count(std::string_view text) {
  std::string typed(trim(plain_typing(text)));
  std::erase(typed, '_');
  if (const auto plain = parse_number<std::uint64_t>(typed)) return *plain;
  if (typed.starts_with("2^")) {
    const auto exponent = parse_number<unsigned>(std::string_view(typed).substr(2));
    if (exponent && *exponent < 64) return std::uint64_t{1} << *exponent;
  } else if (typed.find_first_of("eE") != std::string::npos) {
    const auto value = parse_number<double>(typed);
    if (value && *value >= 0 && *value < largest_quantity && *value == std::floor(*value)) {
      return static_cast<std::uint64_t>(*value);
    }
  }
  fail(Fault::bad_input,
       "\"{}\" is not a whole number from 0 to 2^63; write it like 1000000, 1e6 or 2^20", text);
}

std::uint64_t parse_count_up_to(std::string_view text, std::uint64_t largest) {
  const auto count = parse_count(text);
  if (count == 0) fail(Fault::bad_input, "0 is too small; the minimum is 1");
  if (count > largest) fail(Fault::bad_input, "{} is too large; the maximum is {}", count, largest);
  return count;
}

std::chrono::milliseconds parse_duration(std::string_view text) {
  static constexpr std::array<Unit, 6> units{{{"s sec secs second seconds", 1e3},
                                              {"ms msec", 1},
                                              {"m min mins minute minutes", 60e3},
                                              {"h hr hrs hour hours", 3600e3},
                                              {"d day days", 86400e3},
                                              {"w week weeks", 7 * 86400e3}}};
  const auto typed = plain_typing(text);
  if (const auto alone = trim(typed);
      alone.ends_with('M') && parse_number<double>(trim(alone.substr(0, alone.size() - 1)))) {
    fail(Fault::bad_input, "\"{}\" may be minutes or months; write it like 5min or 30d", text);
  }
  // A century still fits the clocks' nanoseconds.
  constexpr double century_milliseconds = 100 * 365 * 86400e3;
  const auto milliseconds = typed.find_first_of(":-") == std::string::npos
                                ? parse_sum(typed, units)
                                : parse_slurm_duration(trim(typed));
  if (!milliseconds || *milliseconds > century_milliseconds) {
    fail(Fault::bad_input,
         "\"{}\" is not a duration; write it like 500ms, 2s, 5min, 30d or 1:30:00", text);
  }
  return std::chrono::milliseconds(std::llround(*milliseconds));
}

std::string format_bytes(std::uint64_t bytes) {
  if (bytes < kibibyte) return fmt::format("{} B", bytes);
  auto value = static_cast<double>(bytes) / 1024;
  for (const char* unit : {"KiB", "MiB", "GiB", "TiB", "PiB"}) {
    if (value < 1023.5) return three_digits(value, unit);
    value /= 1024;
  }
  return three_digits(value, "EiB");
}

std::string format_rate(double rate, std::string_view unit) {
  for (const char* prefix : {"", "k", "M", "G", "T"}) {
    if (rate < 999.5) return three_digits(rate, fmt::format("{}{}", prefix, unit));
    rate /= 1000;
  }
  return three_digits(rate, fmt::format("P{}", unit));
}

std::string format_duration(Seconds duration) {
  const double seconds = duration.count();
  if (seconds < 999.5e-6) return three_digits(seconds * 1e6, "µs");
  if (seconds < 999.5e-3) return three_digits(seconds * 1e3, "ms");
  if (seconds < 120) return three_digits(seconds, "s");
  if (seconds < 7200) return three_digits(seconds / 60, "min");
  if (seconds < 172800) return three_digits(seconds / 3600, "h");
  return three_digits(seconds / 86400, "d");
}

}  // namespace preheat
