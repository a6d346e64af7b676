/// The three ways in which entries move to and from the shared store. They run on a worker's
/// thread. Each throws when the store fails, and fills in `moved` as it goes, so that a failure
/// still tells how far it got.
#pragma once

#include <map>
#include <memory>

#include "daemon/cache/agent/agent_state.h"
#include "daemon/cache/agent/deletion_watch.h"
#include "daemon/cache/agent/stage.h"
#include "daemon/cache/store/catalog_cache.h"

namespace preheat::daemon::cache {

using Transfer = internal::CacheActivity::Transfer;

/// An entry that has been fetched, and is ready to be moved in.
struct StagedEntry {
  /// These two keep the next two valid.
  std::shared_ptr<const Catalog> catalog;
  std::shared_ptr<Stage> stage;
  const v1::PackedEntry* entry = nullptr;
  std::string prefix;
};
/// By key: those that must not appear under a running job, and so wait for a later restore.
using WaitingEntries = std::map<std::string, StagedEntry>;

/// What a worker has to work with.
struct TransferContext {
  const internal::AgentSetup& setup;
  /// A copy for the workers. Its platform may be out of date.
  const ToolSet& tool_set;
  StateOwner owner;
  CatalogCache& catalogs;
  Store& store;
  /// These are for the state's thread alone.
  WaitingEntries& waiting;
  DeletionWatch& deletion_watch;
};

/// Lists the store, and brings it and the ledger to the user's clears and deletions. With nothing
/// new, that costs the store one listing. `verify` reads every pack's manifest again.
std::shared_ptr<const Catalog> refresh_catalog(const TransferContext& context, bool verify = false);

struct Restored {
  /// False when something has to wait until no job is running.
  bool complete = false;
  bool large_entries_missing = false;
};
/// Fetches the entries of one size that the node lacks.
Restored restore_entries(const TransferContext& context, SizeClass size, Transfer& moved);

/// Writes a tombstone for each entry that the user has deleted. False when there was none.
bool publish_deletions(const TransferContext& context, const Catalog& catalog, Transfer& moved);

/// Packs every complete entry of one size that the store lacks. Says whether it passed over any of
/// the other size.
bool publish_entries(const TransferContext& context, SizeClass size, bool verify, Transfer& moved);

/// Merges packs, if the latest catalog calls for it.
void compact_store(const TransferContext& context, Transfer& moved);

}  // namespace preheat::daemon::cache
