/// What the shared store holds for one platform, as of one listing.
#pragma once

#include <memory>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "daemon/cache/store/names.h"
#include "daemon/cache/store/pack.h"

namespace preheat::daemon {

struct KnownPack {
  PackName name;
  v1::PackManifest manifest;
};

/// Never changes once it is made, so threads share it without a lock.
class Catalog {
 public:
  using Packs = std::vector<std::shared_ptr<const KnownPack>>;
  struct Holding {
    const KnownPack* pack = nullptr;
    int index = 0;

    [[nodiscard]] const v1::PackedEntry& entry() const { return pack->manifest.entries(index); }
  };

  /// `packs` are those of the listing that are for `platform` and could be read.
  Catalog(std::string platform, Listing listing, Packs packs);

  [[nodiscard]] const std::string& platform() const { return platform_; }
  [[nodiscard]] const Listing& listing() const { return listing_; }
  [[nodiscard]] const Packs& packs() const { return packs_; }
  /// The version of each key that wins.
  [[nodiscard]] const std::unordered_map<std::string_view, Holding>& winners() const {
    return winners_;
  }
  /// Null when no pack holds the key.
  [[nodiscard]] const v1::PackedEntry* winner(std::string_view key) const;

  [[nodiscard]] std::uint64_t stored_bytes() const;
  /// This platform's part of the user's quota: what the others leave, and at least an equal share.
  [[nodiscard]] std::uint64_t allowance(std::uint64_t quota_bytes) const;

 private:
  std::string platform_;
  Listing listing_;
  Packs packs_;
  std::unordered_map<std::string_view, Holding> winners_;
};

}  // namespace preheat::daemon
