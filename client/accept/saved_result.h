/// The JSON of an earlier acceptance run, as the basis of a new one.
#pragma once

#include "client/accept/plan.h"
#include "common/file.h"

namespace preheat::client {

// Both throw Fault::bad_input with the cause.

[[nodiscard]] Acceptance parse_saved_result(std::string_view json);
[[nodiscard]] Acceptance read_saved_result(const fs::path& file);

}  // namespace preheat::client
