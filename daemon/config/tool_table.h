/// Reads the table of JIT tools: the built-in rows, and a site's changes to them.
#pragma once

#include <vector>

#include "common/toml/document.h"
#include "preheat/internal/tool.pb.h"

namespace preheat::daemon {

/// The rows of daemon/cache/model/tools.toml.
[[nodiscard]] std::vector<internal::Tool> built_in_tools();

/// Reads `[tools.NAME]` tables. A known name has the given keys replaced; a new one adds a row.
void read_tools(const Setting& table, std::vector<internal::Tool>& tools);

}  // namespace preheat::daemon
