/// Turns listings of the shared store into catalogs, and reads and writes its packs.
#pragma once

#include <map>
#include <memory>
#include <set>

#include "common/guarded.h"
#include "daemon/cache/store/pack_reader.h"
#include "daemon/cache/store/store.h"

namespace preheat::daemon::cache {

/// Packs are immutable, so each manifest is fetched once and then kept on the local disk. Safe from
/// any thread, each with a Store of its own.
class CatalogCache {
 public:
  /// `directory` holds the copies of the manifests.
  explicit CatalogCache(fs::path directory) : directory_(std::move(directory)) {}

  struct Loaded {
    std::shared_ptr<const Catalog> catalog;
    /// A listed pack was gone. Compaction has replaced it, and a new listing has its successor.
    bool is_stale = false;
  };
  /// Touches the store only for packs that are new, or for all of them with `verify`.
  [[nodiscard]] Loaded load(Store& store, Listing listing, const std::string& platform,
                            bool verify);

  /// Gives `read` the pack. False when that has vanished, or is damaged or foreign; the catalog is
  /// then out of date.
  [[nodiscard]] bool fetch(Store& store, const KnownPack& pack,
                           const std::function<void(PackReader&)>& read);
  /// Writes a pack, and returns its size. Nothing is left of it when `contents` throws.
  std::uint64_t publish(Store& store, const Catalog& catalog, const v1::PackManifest& manifest,
                        const PackContents& contents);

  /// How many damaged or foreign packs were found since the last call.
  [[nodiscard]] std::uint64_t take_skipped() {
    return std::exchange(memory_.lock()->newly_skipped, 0);
  }

 private:
  struct Memory {
    std::map<std::string, std::shared_ptr<const KnownPack>> packs;
    std::set<std::string> skipped;
    std::uint64_t newly_skipped = 0;
  };

  /// Null when the pack has vanished, or is damaged or foreign.
  [[nodiscard]] std::shared_ptr<const KnownPack> look_up(Store& store, const PackName& pack,
                                                         bool verify);
  std::shared_ptr<const KnownPack> remember(const PackName& pack, std::string_view head);
  void forget_all_but(const Listing& listing);
  /// Runs `read`, and skips and counts the pack if that finds it damaged or foreign.
  void guard(Store& store, const PackName& pack, const std::function<void()>& read);

  const fs::path directory_;
  Guarded<Memory> memory_;
};

}  // namespace preheat::daemon::cache
