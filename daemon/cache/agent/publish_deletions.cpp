#include <thread>

#include "daemon/cache/agent/transfers.h"

namespace preheat::daemon::cache {
namespace {

/// A job may delete for as long as it runs, and must not keep its entries from being published.
constexpr std::chrono::seconds longest_wait_for_quiet(10);
constexpr int tombstones_per_pack = 20'000;

/// Waits until it is known whose deletions they were.
std::vector<v1::PackedEntry> confirmed_tombstones(const TransferContext& context) {
  for (const auto deadline = after(longest_wait_for_quiet);;) {
    std::vector<v1::PackedEntry> tombstones;
    const auto wait = context.owner.call([&](AgentState& state) -> std::optional<Clock::duration> {
      auto& deletions = state.cache.ledger().deletions();
      context.deletion_watch.check();
      if (Clock::now() >= deadline) deletions.confirm_suspected();
      if (deletions.has_suspected()) return context.deletion_watch.time_to_tell();
      tombstones = deletions.tombstones(eviction_time());
      return std::nullopt;
    });
    if (!wait) return tombstones;
    std::this_thread::sleep_for(*wait);
  }
}

}  // namespace

bool publish_deletions(const TransferContext& context, const Catalog& catalog, Transfer& moved) {
  const auto tombstones = confirmed_tombstones(context);
  for (std::size_t next = 0; next < tombstones.size();) {
    v1::PackManifest manifest;
    while (next < tombstones.size() && manifest.entries_size() < tombstones_per_pack)
      *manifest.add_entries() = tombstones[next++];
    moved.set_bytes(moved.bytes() + context.catalogs.publish(context.store, catalog, manifest,
                                                             [](const ByteSink&) {}));
  }
  return !tombstones.empty();
}

}  // namespace preheat::daemon::cache
