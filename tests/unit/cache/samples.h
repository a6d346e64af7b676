/// Entries and packs for the tests of the shared store.
#pragma once

#include "daemon/cache/store/names.h"
#include "daemon/cache/store/pack.h"

namespace preheat::daemon::cache {

inline v1::PackedEntry entry_of(const std::string& key, std::uint32_t revision = 1,
                                std::int64_t used_at = 1, std::size_t bytes = 100) {
  auto entry = describe_entry(key, std::vector<EntryFile>{{"", std::string(bytes, 'x')}});
  entry.set_revision(revision);
  entry.set_used_at(used_at);
  return entry;
}

inline std::shared_ptr<const KnownPack> pack_of(const std::vector<v1::PackedEntry>& entries) {
  KnownPack pack{new_pack_name("p", 0, 100 * entries.size()), {}};
  pack.manifest.mutable_entries()->Add(entries.begin(), entries.end());
  return std::make_shared<const KnownPack>(std::move(pack));
}

}  // namespace preheat::daemon::cache
