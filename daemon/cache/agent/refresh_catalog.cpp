#include "daemon/cache/agent/transfers.h"

namespace preheat::daemon::cache {
namespace {

constexpr Seconds for_ever(1e18);

Listing list_current_generation(const TransferContext& context) {
  for (int attempt = 0; attempt < 3; ++attempt) {
    const auto serial =
        context.owner.call([](AgentState& state) { return state.cache.ledger().last_serial(); });
    auto listing = context.store.list();
    const auto wanted = context.owner.call([&](AgentState& state) {
      return state.cache.ledger().observe_generation(listing.generation, serial);
    });
    if (!wanted) return listing;
    context.store.mark(generation_name(*wanted), for_ever);
    context.owner.call(
        [&](AgentState& state) { state.cache.ledger().note_generation_stored(*wanted); });
  }
  fail(Fault::unavailable, "the store does not keep what is written to it");
}

}  // namespace

std::shared_ptr<const Catalog> refresh_catalog(const TransferContext& context, bool verify) {
  const auto platform =
      context.owner.call([](AgentState& state) { return state.tool_set.platform().name(); });
  for (int attempts_left = 5;; --attempts_left) {
    const auto loaded =
        context.catalogs.load(context.store, list_current_generation(context), platform, verify);
    if (loaded.is_stale && attempts_left > 0) continue;
    return context.owner.call([&](AgentState& state) { return state.catalog = loaded.catalog; });
  }
}

}  // namespace preheat::daemon::cache
