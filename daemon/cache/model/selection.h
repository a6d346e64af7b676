/// Picks entries from the packs of a catalog.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "daemon/cache/model/catalog.h"

namespace preheat::daemon::cache {

/// Some of a pack's entries, by their index in its manifest.
struct Selection {
  const KnownPack* pack = nullptr;
  std::vector<int> entries;
};

/// When an entry was last used, in Unix milliseconds.
using LastUse = std::function<std::int64_t(const v1::PackedEntry&)>;

void sort_newest_first(std::vector<Catalog::StoredEntry>& entries, const LastUse& last_use);

/// Packs come in the order in which they first appear, and entries in the order of their pack.
[[nodiscard]] std::vector<Selection> group_by_pack(std::span<const Catalog::StoredEntry> entries);

}  // namespace preheat::daemon::cache
