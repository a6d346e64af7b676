/// Decides which entries come from the shared store, and when they may appear.
#pragma once

#include <vector>

#include "daemon/cache/model/ledger.h"
#include "daemon/cache/model/selection.h"
#include "daemon/cache/model/tool_set.h"

namespace preheat::daemon::cache {

/// Whether the store's version should take the place of the local one, which may be null.
[[nodiscard]] bool supersedes(const v1::PackedEntry& stored, const Record* local);

/// Whether the tool's entries must appear all at once, while no job is running.
[[nodiscard]] bool arrives_together(const ToolRules& tool);

/// Whether it can appear under a running job: it is new, arrives in one rename, and no rank can
/// hang because another has found it.
[[nodiscard]] bool can_arrive_late(const v1::PackedEntry& stored, const ToolRules& tool,
                                   const Record* local);

/// The file that names the entry's others, or null. A new entry that has one can appear under a
/// running job too, once its files are renumbered.
[[nodiscard]] const v1::PackedFile* find_numba_index(const v1::PackedEntry& stored,
                                                     const ToolSet& tool_set);

struct RestorePlan {
  /// Packs with entries that arrive together come first, and then the most recently used.
  std::vector<Selection> packs;
  /// The same for the large entries, which follow.
  std::vector<Selection> large_packs;
  /// The entries, in both, that arrive together.
  std::vector<const v1::PackedEntry*> group;
  /// New entries that have to wait until no job is running.
  std::uint64_t deferred = 0;
  /// Entries that do not fit, though they were used later than something that the node has.
  std::uint64_t without_room = 0;
};

/// The most recently used entries that the node lacks, as far as they fit in `room`. Those that
/// were used later than the node's oldest entry may take `spare_room` too, so that a cache that has
/// once been full still gets new entries.
[[nodiscard]] RestorePlan plan_restore(const Catalog& catalog, const Ledger& ledger,
                                       const ToolSet& tool_set, v1::Footprint room,
                                       bool jobs_running, v1::Footprint spare_room = {});

}  // namespace preheat::daemon::cache
