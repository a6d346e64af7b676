/// Keeps the catalog in step with the store, and the local caches with the user's last clear.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>

#include "daemon/cache/agent/agent_state.h"
#include "daemon/cache/store/catalog.h"
#include "daemon/cache/store/store.h"

namespace preheat::daemon {

/// Packs are immutable, so each manifest is fetched once and then kept on the local disk. Safe from
/// any thread, each with a Store of its own.
class Cataloguer {
 public:
  explicit Cataloguer(AgentState& state) : state_(state) {}

  /// With nothing new, this costs the store one listing. `distrust` looks at every pack again.
  std::shared_ptr<const Catalog> refresh(Store& store, bool distrust = false);
  /// Null before the first listing.
  [[nodiscard]] std::shared_ptr<const Catalog> latest() const { return memory_.lock()->latest; }

  /// Null when the pack has vanished or is no good; the catalog is then out of date.
  [[nodiscard]] std::unique_ptr<OpenPack> fetch(Store& store, const PackName& pack);
  /// Writes a pack, and returns its size.
  std::uint64_t publish(Store& store, const Catalog& catalog, const PackBuilder& builder);

 private:
  struct Memory {
    std::map<std::string, std::shared_ptr<const KnownPack>> packs;
    std::set<std::string> skipped;
    std::shared_ptr<const Catalog> latest;
  };

  [[nodiscard]] Listing list_current_generation(Store& store);
  /// Null when it has vanished or is no good.
  [[nodiscard]] std::shared_ptr<const KnownPack> look_up(Store& store, const PackName& pack,
                                                         bool distrust);
  std::shared_ptr<const KnownPack> remember(const PackName& pack, std::string_view head);
  void forget_all_but(const Listing& listing);
  /// Runs `read`, and skips and counts the pack if that finds it damaged or foreign.
  void guard(Store& store, const PackName& pack, const std::function<void()>& read);
  [[nodiscard]] fs::path manifest_directory() const;

  AgentState& state_;
  Guarded<Memory> memory_;
};

}  // namespace preheat::daemon
