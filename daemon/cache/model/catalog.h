/// What the shared store holds for one platform, as of one listing.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "common/units.h"
#include "preheat/v1/pack.pb.h"

namespace preheat::daemon::cache {

/// A pack is closed once its contents reach this, so it is a unit that fits in memory.
constexpr std::uint64_t full_pack_bytes = 32 * mebibyte;
/// An entry of this size is never held in memory. It gets a pack of its own, and moves on threads
/// of its own, so that it holds up no other entry.
constexpr std::uint64_t large_entry_bytes = 16 * mebibyte;
/// A larger entry stays local.
constexpr std::uint64_t largest_entry_bytes = 512 * mebibyte;

/// Higher wins, on every node alike.
[[nodiscard]] inline auto version_of(const v1::PackedEntry& entry) {
  return std::tuple(entry.revision(), static_cast<std::uint32_t>(entry.files_size()),
                    entry.content_digest());
}
[[nodiscard]] std::uint64_t content_bytes(const v1::PackedEntry& entry);

enum class SizeClass { small, large };
[[nodiscard]] inline SizeClass size_class(std::uint64_t bytes) {
  return bytes < large_entry_bytes ? SizeClass::small : SizeClass::large;
}

struct PackName {
  std::string name;
  std::string platform;
  std::uint64_t generation = 0;
  std::uint64_t bytes = 0;
};

struct Listing {
  /// The highest that has a mark.
  std::uint64_t generation = 0;
  /// Of that generation, for all platforms.
  std::vector<PackName> packs;
  /// The packs and marks of older generations.
  std::vector<std::string> obsolete;
  /// Drafts and damaged packs.
  std::vector<std::string> debris;
};

struct KnownPack {
  PackName name;
  v1::PackManifest manifest;
  std::uint64_t body_offset = 0;
};

/// Never changes once it is made, so threads share it without a lock.
class Catalog {
 public:
  using Packs = std::vector<std::shared_ptr<const KnownPack>>;
  struct StoredEntry {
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
  [[nodiscard]] const std::unordered_map<std::string_view, StoredEntry>& winners() const {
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
  std::unordered_map<std::string_view, StoredEntry> winners_;
};

}  // namespace preheat::daemon::cache
