/// Decides which packs of the shared store are merged, and which entries survive.
#pragma once

#include <vector>

#include "daemon/cache/model/selection.h"

namespace preheat::daemon::cache {

/// The packs to merge, most recently used first, and the entries to keep from each. Empty when
/// there is nothing to gain. `last_use` may know of a later use than a manifest does. A
/// tombstone from before `tombstones_since` is needed no longer.
[[nodiscard]] std::vector<Selection> plan_compaction(const Catalog& catalog,
                                                     std::uint64_t quota_bytes,
                                                     const LastUse& last_use,
                                                     std::int64_t tombstones_since = 0);

}  // namespace preheat::daemon::cache
