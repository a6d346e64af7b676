#include "daemon/cache/agent/transfers.h"
#include "daemon/cache/model/compaction_plan.h"

namespace preheat::daemon::cache {
namespace {

/// A node that was killed while compacting keeps the others from it for this long.
constexpr std::chrono::minutes hint_lifetime(10);
constexpr int max_pack_entries = 20'000;

std::int64_t last_use_of(const Ledger& ledger, const v1::PackedEntry& entry) {
  const auto* local = ledger.find(entry.key());
  return std::max(entry.used_at(), local == nullptr ? 0 : local->entry.used_at());
}

std::vector<Selection> compaction_plan(const TransferContext& context, const Catalog& catalog) {
  return context.owner.call([&](AgentState& state) {
    const auto last_use = [&](const auto& entry) {
      return last_use_of(state.cache.ledger(), entry);
    };
    // By then every node has seen the tombstone at a job's start, or has evicted the unused entry.
    const auto lifetime = static_cast<std::int64_t>(2 * state.setup.max_age_seconds() * 1000);
    return plan_compaction(catalog, state.setup.sharing().quota_bytes(), last_use,
                           eviction_time() - lifetime);
  });
}

/// A pack is deleted only after it was read, and its live entries are on disk in a new pack. So any
/// number of nodes may compact at once, and be killed at any moment.
class Merge {
 public:
  Merge(const TransferContext& context, const Catalog& catalog, Transfer& moved)
      : context_(context), catalog_(catalog), moved_(moved) {
    body_.reserve(full_pack_bytes + large_entry_bytes);
  }

  void run(const std::vector<Selection>& plan) {
    // Packs without live entries come last: their entries' successors must be safe first.
    for (const auto& selection : plan) {
      const auto copy = [&](PackReader& pack) { copy_entries(selection, pack); };
      if (!context_.catalogs.fetch(context_.store, *selection.pack, copy)) return;
      finished_.push_back(selection.pack->name.name);
    }
    flush();
  }

 private:
  void copy_entries(const Selection& selection, PackReader& pack) {
    auto source = selection.pack->manifest;
    context_.owner.call([&](AgentState& state) {
      for (auto& entry : *source.mutable_entries())
        entry.set_used_at(last_use_of(state.cache.ledger(), entry));
    });
    for (const int index : selection.entries) {
      const auto& entry = source.entries(index);
      if (size_class(content_bytes(entry)) == SizeClass::large) {
        v1::PackManifest alone;
        *alone.add_entries() = entry;
        write(alone, [&](const ByteSink& sink) { pack.copy_entry(index, sink); });
        continue;
      }
      pack.copy_entry(index, [&](std::string_view piece) { body_ += piece; });
      *manifest_.add_entries() = entry;
      if (body_.size() >= full_pack_bytes || manifest_.entries_size() >= max_pack_entries) flush();
    }
  }

  void write(const v1::PackManifest& manifest, const PackContents& contents) {
    moved_.set_bytes(moved_.bytes() +
                     context_.catalogs.publish(context_.store, catalog_, manifest, contents));
    moved_.set_entries(moved_.entries() + manifest.entries_size());
  }

  void flush() {
    if (!manifest_.entries().empty()) write(manifest_, [&](const ByteSink& sink) { sink(body_); });
    manifest_.Clear();
    body_.clear();
    context_.store.remove(std::exchange(finished_, {}));
  }

  const TransferContext& context_;
  const Catalog& catalog_;
  Transfer& moved_;
  v1::PackManifest manifest_;
  std::string body_;
  /// The packs whose live entries are written, or in `body_`.
  std::vector<std::string> finished_;
};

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
      Merge(context, *catalog, moved).run(plan);
    }
  } catch (const Error&) {
    store.remove(hint);
    throw;
  }
  store.remove(hint);
}

}  // namespace preheat::daemon::cache
