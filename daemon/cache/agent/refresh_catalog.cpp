#include <set>

#include "daemon/cache/agent/transfers.h"

namespace preheat::daemon::cache {
namespace {

constexpr Seconds for_ever(1e18);

/// Of the tool's entries on all platforms.
std::uint32_t highest_revision(const TransferContext& context, const Listing& listing,
                               const std::string& tool) {
  std::set<std::string> platforms;
  for (const auto& pack : listing.packs) platforms.insert(pack.platform);
  std::uint32_t highest = 0;
  for (const auto& platform : platforms) {
    auto loaded = context.catalogs.load(context.store, listing, platform, false);
    if (loaded.is_stale)
      loaded = context.catalogs.load(context.store, context.store.list(), platform, false);
    for (const auto& [key, stored] : loaded.catalog->winners()) {
      if (tool_of_key(key) == tool) highest = std::max(highest, stored.entry().revision());
    }
  }
  return highest;
}

/// Writes the marks of this node's clears, and those that the store has lost. False for none.
bool store_tool_clears(const TransferContext& context, const Listing& listing) {
  auto stored = listing.cleared_tools;
  ClearedTools known;
  const auto pending = context.owner.call([&](AgentState& state) {
    known = state.cache.ledger().deletions().cleared_tools();
    return state.cache.ledger().deletions().pending_clears();
  });
  for (const auto& tool : pending) {
    const auto below = revision_of_deletion(
        std::max({highest_revision(context, listing, tool), known[tool], stored[tool]}));
    context.store.mark(cleared_tool_name(tool, below), for_ever);
    context.owner.call(
        [&](AgentState& state) { state.cache.ledger().deletions().note_cleared(tool, below); });
  }
  if (!pending.empty()) return true;
  std::erase_if(known, [&](const auto& each) { return each.second <= stored[each.first]; });
  for (const auto& [tool, below] : known)
    context.store.mark(cleared_tool_name(tool, below), for_ever);
  return !known.empty();
}

/// `serial` gets the ledger's, from just before the listing.
Listing list_after_clears(const TransferContext& context, std::uint64_t& serial) {
  for (int attempt = 0; attempt < 5; ++attempt) {
    serial =
        context.owner.call([](AgentState& state) { return state.cache.ledger().last_serial(); });
    auto listing = context.store.list();
    const auto wanted = context.owner.call([&](AgentState& state) {
      return state.cache.ledger().observe_generation(listing.generation, serial);
    });
    if (wanted) {
      context.store.mark(generation_name(*wanted), for_ever);
      context.owner.call(
          [&](AgentState& state) { state.cache.ledger().note_generation_stored(*wanted); });
    } else if (!store_tool_clears(context, listing)) {
      return listing;
    }
  }
  fail(Fault::unavailable, "the store does not keep what is written to it");
}

}  // namespace

std::shared_ptr<const Catalog> refresh_catalog(const TransferContext& context, bool verify) {
  const auto platform =
      context.owner.call([](AgentState& state) { return state.tool_set.platform().name(); });
  for (int attempts_left = 5;; --attempts_left) {
    std::uint64_t serial = 0;
    const auto loaded =
        context.catalogs.load(context.store, list_after_clears(context, serial), platform, verify);
    if (loaded.is_stale && attempts_left > 0) continue;
    return context.owner.call([&](AgentState& state) {
      // A removed directory stands for what the job was to get: the previous catalog, if any.
      if (!state.catalog) state.catalog = loaded.catalog;
      context.deletion_watch.check();
      state.cache.ledger().observe_deletions(*loaded.catalog, serial);
      return state.catalog = loaded.catalog;
    });
  }
}

}  // namespace preheat::daemon::cache
