/// What `preheat inspect` and `preheat warm` found, for people.
#pragma once

#include <string>

#include "preheat/v1/inspect.pb.h"

namespace preheat::client {

/// Leaves out files that could not be read, and those without GPU code unless they were named.
[[nodiscard]] std::string render_inspection(const v1::Inspection& inspection);

/// One line, without its newline.
[[nodiscard]] std::string describe_warming(const v1::WarmReport& report);

[[nodiscard]] std::string render_bytecode_warming(const v1::WarmReport& report);

}  // namespace preheat::client
