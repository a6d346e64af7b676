/// The decisions of sharing: what to restore, what to publish, and what to compact.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "daemon/cache/model/ledger.h"
#include "daemon/cache/model/toolbox.h"
#include "daemon/cache/store/catalog.h"

namespace preheat::daemon {

/// Some of a pack's entries, by their index in its manifest.
struct Selection {
  const KnownPack* pack = nullptr;
  std::vector<int> entries;
};

/// Whether the store's version should take the place of the local one, which may be null.
[[nodiscard]] bool supersedes(const v1::PackedEntry& stored, const Record* local);

/// Whether it can appear under a running job: it is new, arrives in one rename, and no rank can
/// hang because another has found it.
[[nodiscard]] bool can_arrive_late(const v1::PackedEntry& stored, const ToolRules& tool,
                                   const Record* local);

struct RestorePlan {
  /// Those with lockstep entries first, which cannot arrive late, and then the hottest.
  std::vector<Selection> packs;
  /// Something is wanted that has to wait until no job is running.
  bool defers = false;
};

/// The hottest entries that the node lacks, as far as they fit in `room`.
[[nodiscard]] RestorePlan plan_restore(const Catalog& catalog, const Ledger& ledger,
                                       const Toolbox& toolbox, v1::Footprint room,
                                       bool undisturbed);

/// Whether the local version adds to what the store has. Of two nodes that compiled the same kernel
/// only the first publishes, even if their bytes differ.
[[nodiscard]] bool adds_to(const v1::PackedEntry* stored, std::uint32_t revision,
                           std::uint32_t files);

/// The keys to examine for publishing, hottest first: entries that have changed, and those that the
/// store has lost. Without a catalog, only the first kind.
[[nodiscard]] std::vector<std::string> plan_publishing(const Catalog* catalog, const Ledger& ledger,
                                                       const Toolbox& toolbox,
                                                       std::uint64_t quota_bytes);

/// The packs to merge, hottest first, and the entries that go on from each. Empty when the store is
/// tidy. `heat` may know of a later use than a manifest does.
[[nodiscard]] std::vector<Selection> plan_compaction(
    const Catalog& catalog, std::uint64_t quota_bytes,
    const std::function<std::int64_t(const v1::PackedEntry&)>& heat);

}  // namespace preheat::daemon
