#include "daemon/cache/model/catalog.h"

#include <algorithm>
#include <set>

namespace preheat::daemon::cache {

std::uint64_t content_bytes(const v1::PackedEntry& entry) {
  std::uint64_t bytes = 0;
  for (const auto& file : entry.files()) bytes += file.size();
  return bytes;
}

std::string_view tool_of_key(std::string_view key) {
  const auto start = key.find('/') + 1;
  if (start == 0 || key.find('/', start) == std::string_view::npos) return {};
  return key.substr(start, key.find_first_of("-/", start) - start);
}

Catalog::Catalog(std::string platform, Listing listing, Packs packs)
    : platform_(std::move(platform)), listing_(std::move(listing)), packs_(std::move(packs)) {
  // Of equal versions, the first in this order counts.
  std::ranges::sort(packs_, {}, [](const auto& pack) { return pack->name.name; });
  for (const auto& pack : packs_) {
    for (int index = 0; index < pack->manifest.entries_size(); ++index) {
      const StoredEntry stored{pack.get(), index};
      if (stored.entry().revision() < cleared_below(stored.entry().key())) {
        has_void_entries_ = true;
        continue;
      }
      auto& best = winners_.try_emplace(stored.entry().key(), stored).first->second;
      if (version_of(stored.entry()) > version_of(best.entry())) best = stored;
    }
  }
  for (const auto& [key, stored] : winners_) {
    const auto revision = stored.entry().revision() / deletion_step * deletion_step;
    if (revision > cleared_below(key)) deletions_.emplace_back(key, revision);
  }
}

std::uint32_t Catalog::cleared_below(std::string_view key) const {
  if (listing_.cleared_tools.empty()) return 0;
  const auto found = listing_.cleared_tools.find(tool_of_key(key));
  return found == listing_.cleared_tools.end() ? 0 : found->second;
}

std::uint32_t Catalog::deleted_below(std::string_view key) const {
  const auto* stored = winner(key);
  return stored == nullptr ? cleared_below(key)
                           : stored->revision() / deletion_step * deletion_step;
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
