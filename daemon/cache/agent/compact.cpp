#include "daemon/cache/agent/transfers.h"
#include "daemon/cache/model/compaction_plan.h"

namespace preheat::daemon::cache {
namespace {

/// A node that was killed while compacting keeps the others from it for this long.
constexpr std::chrono::minutes hint_lifetime(10);

std::int64_t last_use_of(const Ledger& ledger, const v1::PackedEntry& entry) {
  const auto* local = ledger.find(entry.key());
  return std::max(entry.used_at(), local == nullptr ? 0 : local->entry.used_at());
}

std::vector<Selection> compaction_plan(const TransferContext& context, const Catalog& catalog) {
  return context.owner.call([&](AgentState& state) {
    return plan_compaction(catalog, state.setup.sharing().quota_bytes(), [&](const auto& entry) {
      return last_use_of(state.cache.ledger(), entry);
    });
  });
}

/// A pack is deleted only after it was read, and its live entries are on disk in a new pack. So any
/// number of nodes may compact at once, and be killed at any moment.
void merge(const TransferContext& context, const Catalog& catalog,
           const std::vector<Selection>& plan, Transfer& moved) {
  PackBuilder builder;
  std::vector<std::string> finished;
  const auto flush = [&] {
    if (!builder.is_empty()) {
      moved.set_bytes(moved.bytes() + context.catalogs.publish(context.store, catalog, builder));
      moved.set_entries(moved.entries() + builder.manifest().entries_size());
    }
    builder = {};
    context.store.remove(std::exchange(finished, {}));
  };
  for (const auto& [known, entries] : plan) {
    // Packs without live entries come last: their entries' successors must be safe first.
    const auto pack =
        entries.empty() ? nullptr : context.catalogs.fetch(context.store, known->name);
    if (!entries.empty() && !pack) return;
    auto manifest = pack ? pack->manifest() : v1::PackManifest();
    context.owner.call([&](AgentState& state) {
      for (auto& entry : *manifest.mutable_entries())
        entry.set_used_at(last_use_of(state.cache.ledger(), entry));
    });
    for (const int index : entries) {
      builder.add(manifest.entries().at(index), pack->content(index));
      if (builder.is_full()) flush();
    }
    finished.push_back(known->name.name);
  }
  flush();
}

}  // namespace

void compact_store(const TransferContext& context, Transfer& moved) {
  auto catalog = context.owner.call([](AgentState& state) { return state.catalog; });
  if (!catalog) return;

  // The hint only saves work: without it, nodes that publish together would each copy everything.
  auto& store = context.store;
  const std::vector<std::string> hint{"compacting." + catalog->platform()};
  if (compaction_plan(context, *catalog).empty() || !store.mark(hint.front(), hint_lifetime))
    return;
  try {
    // Nodes that publish meanwhile see the hint, and leave their packs to us.
    for (int round = 0; round < 4; ++round) {
      catalog = refresh_catalog(context);
      const auto plan = compaction_plan(context, *catalog);
      if (plan.empty()) break;
      merge(context, *catalog, plan, moved);
    }
  } catch (const Error&) {
    store.remove(hint);
    throw;
  }
  store.remove(hint);
}

}  // namespace preheat::daemon::cache
