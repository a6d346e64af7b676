#include "daemon/cache/model/catalog.h"

#include <algorithm>
#include <set>

namespace preheat::daemon::cache {

std::uint64_t content_bytes(const v1::PackedEntry& entry) {
  std::uint64_t bytes = 0;
  for (const auto& file : entry.files()) bytes += file.size();
  return bytes;
}

Catalog::Catalog(std::string platform, Listing listing, Packs packs)
    : platform_(std::move(platform)), listing_(std::move(listing)), packs_(std::move(packs)) {
  // Of equal versions, the first in this order counts.
  std::ranges::sort(packs_, {}, [](const auto& pack) { return pack->name.name; });
  for (const auto& pack : packs_) {
    for (int index = 0; index < pack->manifest.entries_size(); ++index) {
      const StoredEntry stored{pack.get(), index};
      auto& best = winners_.try_emplace(stored.entry().key(), stored).first->second;
      if (version_of(stored.entry()) > version_of(best.entry())) best = stored;
    }
  }
}

const v1::PackedEntry* Catalog::winner(std::string_view key) const {
  const auto found = winners_.find(key);
  return found == winners_.end() ? nullptr : &found->second.entry();
}

std::uint64_t Catalog::stored_bytes() const {
  std::uint64_t bytes = 0;
  for (const auto& pack : packs_) bytes += pack->name.bytes;
  return bytes;
}

std::uint64_t Catalog::allowance(std::uint64_t quota_bytes) const {
  std::set<std::string_view> platforms{platform_};
  std::uint64_t others = 0;
  for (const auto& pack : listing_.packs) {
    platforms.insert(pack.platform);
    if (pack.platform != platform_) others += pack.bytes;
  }
  return std::max(quota_bytes - std::min(quota_bytes, others), quota_bytes / platforms.size());
}

}  // namespace preheat::daemon::cache
