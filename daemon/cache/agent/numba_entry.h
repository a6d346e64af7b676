/// Makes one of Numba's entries safe to appear under a running job.
#pragma once

#include <optional>
#include <string>

#include "daemon/cache/model/tool_set.h"
#include "preheat/v1/pack.pb.h"

namespace preheat::daemon::cache {

/// Numba gives a new data file the lowest number that its index does not name, writes the index
/// first, and trusts whatever file has that number. A job that is saving the same function could so
/// run our `f.1.nbc` for other argument types. Hence the files get numbers that Numba never
/// reaches.
///
/// Renames the files that start with `staged`, and returns the entry as it then is. Nothing, and no
/// change, when its index is not understood.
[[nodiscard]] std::optional<v1::PackedEntry> renumber_numba_entry(const v1::PackedEntry& entry,
                                                                  const std::string& staged,
                                                                  const ToolSet& tool_set);

}  // namespace preheat::daemon::cache
