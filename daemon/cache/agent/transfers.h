/// The three ways in which entries move to and from the shared store. They run on a worker's
/// thread. Each throws when the store fails, and fills in `moved` as it goes, so that a failure
/// still tells how far it got.
#pragma once

#include "daemon/cache/agent/agent_state.h"
#include "daemon/cache/store/catalog_cache.h"

namespace preheat::daemon::cache {

using Transfer = internal::CacheActivity::Transfer;

/// What a worker has to work with.
struct TransferContext {
  const internal::AgentSetup& setup;
  /// A copy for the workers. Its platform may be out of date.
  const ToolSet& tool_set;
  StateOwner owner;
  CatalogCache& catalogs;
  Store& store;
};

/// Lists the store, and brings it and the ledger to the user's last clear. With nothing new, that
/// costs the store one listing. `verify` reads every pack's manifest again.
std::shared_ptr<const Catalog> refresh_catalog(const TransferContext& context, bool verify = false);

/// Fetches what the node lacks. False when something has to wait until no job is running.
bool restore_entries(const TransferContext& context, Transfer& moved);

/// Packs every complete entry that the store lacks.
void publish_entries(const TransferContext& context, bool verify, Transfer& moved);

/// Merges packs, if the latest catalog calls for it.
void compact_store(const TransferContext& context, Transfer& moved);

}  // namespace preheat::daemon::cache
