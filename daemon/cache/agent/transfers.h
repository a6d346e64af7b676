/// The three ways in which entries move. Each throws when the store fails, and fills in `moved` as
/// it goes, so that a failure still tells how far it got.
#pragma once

#include "daemon/cache/store/cataloguer.h"

namespace preheat::daemon {

using Transfer = internal::CacheActivity::Transfer;

/// Fetches what the node lacks. False when something has to wait until no job is running.
bool restore_entries(AgentState& state, Cataloguer& cataloguer, Store& store, Transfer& moved);

/// Packs every whole entry that the store lacks. `distrust` is as for Cataloguer::refresh().
void publish_entries(AgentState& state, Cataloguer& cataloguer, Store& store, bool distrust,
                     Transfer& moved);

/// Merges packs, if the latest catalog calls for it.
void compact_store(AgentState& state, Cataloguer& cataloguer, Store& store, Transfer& moved);

}  // namespace preheat::daemon
