/// Decides which local entries go to the shared store, and as which version.
#pragma once

#include <string>
#include <vector>

#include "daemon/cache/model/catalog.h"
#include "daemon/cache/model/ledger.h"
#include "daemon/cache/model/tool_set.h"

namespace preheat::daemon::cache {

/// Whether the local version adds to what the store has. Of two nodes that compiled the same kernel
/// only the first publishes, even if their bytes differ.
[[nodiscard]] bool adds_to(const v1::PackedEntry* stored, std::uint32_t revision,
                           std::uint32_t files);

/// The keys to read for publishing, most recently used first: entries that have changed, and those
/// that the store has lost. Without a catalog, only the first kind.
[[nodiscard]] std::vector<std::string> plan_publishing(const Catalog* catalog, const Ledger& ledger,
                                                       const ToolSet& tool_set,
                                                       std::uint64_t quota_bytes);

/// Gives `packed`, which describes the files of `local`, its revision and its time of use. Says
/// whether it goes into a pack. `stored` is the store's version, or null, and
/// `deleted_below` is what the catalog says of the key.
[[nodiscard]] bool assign_version(v1::PackedEntry& packed, const v1::LedgerEntry& local,
                                  const v1::PackedEntry* stored, std::uint32_t deleted_below = 0);

}  // namespace preheat::daemon::cache
