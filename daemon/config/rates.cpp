#include "daemon/config/rates.h"

#include <cmath>

#include "common/error.h"
#include "common/text.h"
#include "common/typed.h"
#include "common/units.h"

namespace preheat::daemon {
namespace {

/// Takes `ending` off, in any letter case, and says whether it was there.
bool remove_ending(std::string_view& text, std::string_view ending) {
  const bool is_there = lower_case(text).ends_with(ending);
  if (is_there) text = trim(text.substr(0, text.size() - ending.size()));
  return is_there;
}

}  // namespace

std::uint64_t parse_byte_rate(std::string_view text) {
  const auto plain = plain_typing(text);
  auto size = trim(plain);
  remove_ending(size, "/s");
  if (size.ends_with("Gb") || size.ends_with("Mb") || size.ends_with("Tb")) {
    fail(Fault::bad_input, "\"{}\" may be bits or bytes; write bytes, like \"25 GB/s\"", text);
  }
  const auto bytes = parse_bytes(size);
  if (bytes < 64 * kibibyte) {
    fail(Fault::bad_input, "{}/s is too small; give a unit, as in \"25 GB/s\"",
         format_bytes(bytes));
  }
  return bytes;
}

double parse_flops(std::string_view text) {
  const auto plain = plain_typing(text);
  auto number = trim(plain);
  for (const auto* unit : {"flop/s", "flops", "op/s", "ops"}) {
    if (remove_ending(number, unit)) break;
  }
  const double factor = remove_ending(number, "p")   ? 1e15
                        : remove_ending(number, "t") ? 1e12
                        : remove_ending(number, "g") ? 1e9
                                                     : 1;
  const double flops = parse_number<double>(number).value_or(0) * factor;
  if (std::isfinite(flops) && flops >= 1e6) return flops;
  fail(Fault::bad_input, "\"{}\" is not a GPU's rate; write it like \"40 TFLOP/s\" or 40e12", text);
}

}  // namespace preheat::daemon
