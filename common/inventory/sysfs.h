/// Reads the small files of sysfs, any of which may be absent or fail.
#pragma once

#include <cstdint>
#include <string>

#include "common/file.h"
#include "common/text.h"

namespace preheat {

/// Empty when it cannot be read.
[[nodiscard]] inline std::string text_in(const fs::path& file) {
  return std::string(trim(try_read_file(file).value_or("")));
}

/// 0 when there is none.
template <typename Number = std::uint64_t>
[[nodiscard]] Number number_in(const fs::path& file) {
  return parse_number<Number>(text_in(file)).value_or(0);
}

}  // namespace preheat
