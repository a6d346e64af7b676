#include "daemon/cache/agent/plans.h"
#include "daemon/cache/agent/transfers.h"

namespace preheat::daemon {
namespace {

using namespace std::chrono_literals;

/// A compactor that was killed holds the others off for this long.
constexpr auto hint_lifetime = 10min;

std::int64_t heat_of(const Ledger& ledger, const v1::PackedEntry& entry) {
  const auto local = ledger.records().find(entry.key());
  return std::max(entry.used_at(),
                  local == ledger.records().end() ? 0 : local->second.entry.used_at());
}

std::vector<Selection> compaction_plan(AgentState& state, const Catalog& catalog) {
  const auto contents = state.contents.lock();
  return plan_compaction(catalog, state.setup.sharing().quota_bytes(),
                         [&](const auto& entry) { return heat_of(contents->ledger(), entry); });
}

/// A pack is removed only after it was read, and after all that goes on from it is durable in a new
/// one. Any number of compactors may therefore run at once, and be killed at any moment.
void merge(AgentState& state, Cataloguer& cataloguer, Store& store, const Catalog& catalog,
           const std::vector<Selection>& plan, Transfer& moved) {
  PackBuilder builder;
  std::vector<std::string> finished;
  const auto flush = [&] {
    if (!builder.is_empty()) {
      moved.set_bytes(moved.bytes() + cataloguer.publish(store, catalog, builder));
      moved.set_entries(moved.entries() + builder.manifest().entries_size());
    }
    builder = {};
    store.remove(std::exchange(finished, {}));
  };
  for (const auto& [known, entries] : plan) {
    // A pack with nothing to give comes last, and counts on those before it.
    const auto pack = entries.empty() ? nullptr : cataloguer.fetch(store, known->name);
    if (!entries.empty() && !pack) return;
    for (const int index : entries) {
      auto entry = pack->manifest().entries().at(index);
      entry.set_used_at(heat_of(state.contents.lock()->ledger(), entry));
      builder.add(entry, pack->content(index));
      if (builder.is_full()) flush();
    }
    finished.push_back(known->name.name);
  }
  flush();
}

}  // namespace

void compact_store(AgentState& state, Cataloguer& cataloguer, Store& store, Transfer& moved) {
  auto catalog = cataloguer.latest();
  if (!catalog) return;

  // The hint only saves work: without it, nodes that publish together would each copy everything.
  const std::vector<std::string> hint{"compacting." + catalog->platform()};
  if (compaction_plan(state, *catalog).empty() || !store.mark(hint.front(), hint_lifetime)) return;
  try {
    // Those who publish meanwhile leave their packs to us.
    for (int round = 0; round < 4; ++round) {
      catalog = cataloguer.refresh(store);
      const auto plan = compaction_plan(state, *catalog);
      if (plan.empty()) break;
      merge(state, cataloguer, store, *catalog, plan, moved);
    }
  } catch (const Error&) {
    store.remove(hint);
    throw;
  }
  store.remove(hint);
}

}  // namespace preheat::daemon
