/// What the shared store holds for one platform, as of one listing.
#pragma once

#include <algorithm>
#include <map>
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

/// A deletion raises an entry's revision to the next multiple of this. So it beats the versions
/// that other nodes have published meanwhile, and nodes that delete the same entry agree on its
/// revision.
constexpr std::uint32_t deletion_step = 1024;
[[nodiscard]] inline std::uint32_t revision_of_deletion(std::uint32_t revision) {
  return std::min(revision / deletion_step + 1, UINT32_MAX / deletion_step) * deletion_step;
}

/// The name of the tool whose directory holds the key, whichever platform and driver that is for.
[[nodiscard]] std::string_view tool_of_key(std::string_view key);
/// For each tool that the user has cleared, the revision below which its entries are void.
using ClearedTools = std::map<std::string, std::uint32_t, std::less<>>;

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
  ClearedTools cleared_tools;
  /// The packs and marks of older generations, and the marks of earlier clears.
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
  /// The version of each key that wins, which may be a tombstone. Void entries are left out.
  [[nodiscard]] const std::unordered_map<std::string_view, StoredEntry>& winners() const {
    return winners_;
  }
  /// Null when no pack holds the key.
  [[nodiscard]] const v1::PackedEntry* winner(std::string_view key) const;
  /// The revision of the key's last deletion or its tool's last clear, or 0.
  [[nodiscard]] std::uint32_t deleted_below(std::string_view key) const;
  /// The keys that were deleted since their tool's last clear, with that revision. They may have
  /// been compiled again.
  [[nodiscard]] const auto& deletions() const { return deletions_; }
  [[nodiscard]] bool has_void_entries() const { return has_void_entries_; }

  [[nodiscard]] std::uint64_t stored_bytes() const;
  /// This platform's part of the user's quota: what the others leave, and at least an equal share.
  [[nodiscard]] std::uint64_t allowance(std::uint64_t quota_bytes) const;

 private:
  [[nodiscard]] std::uint32_t cleared_below(std::string_view key) const;

  std::string platform_;
  Listing listing_;
  Packs packs_;
  std::unordered_map<std::string_view, StoredEntry> winners_;
  std::vector<std::pair<std::string_view, std::uint32_t>> deletions_;
  bool has_void_entries_ = false;
};

}  // namespace preheat::daemon::cache
