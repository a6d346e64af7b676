#include "daemon/cache/store/catalog_cache.h"

#include <algorithm>

namespace preheat::daemon::cache {
namespace {

/// Most manifests fit in one read of this size.
constexpr std::uint64_t usual_head_bytes = 64 * kibibyte;
/// Enough for a million files. A store that claims more must not take the node's memory.
constexpr std::size_t max_manifest_bytes = 128 * mebibyte;

struct PackVanished : std::exception {};

}  // namespace

void CatalogCache::guard(Store& store, const PackName& pack, const std::function<void()>& read) {
  const auto skip = [&] {
    const auto memory = memory_.lock();
    memory->packs.erase(pack.name);
    if (memory->skipped.insert(pack.name).second) ++memory->newly_skipped;
  };
  try {
    read();
  } catch (const ForeignPack&) {
    skip();
  } catch (const DamagedPack&) {
    skip();
    store.set_aside(pack);
  }
}

std::shared_ptr<const KnownPack> CatalogCache::remember(const PackName& pack,
                                                        std::string_view head) {
  auto known = std::make_shared<const KnownPack>(
      KnownPack{pack, read_manifest(head, pack.bytes), head_length(head)});
  const auto memory = memory_.lock();
  std::size_t bytes = known->manifest.ByteSizeLong();
  for (const auto& [name, other] : memory->packs)
    bytes += name == pack.name ? 0 : other->manifest.GetCachedSize();
  if (bytes > max_manifest_bytes) throw ForeignPack("the store's manifests are too large");
  std::error_code ignored;
  fs::create_directory(directory_, ignored);
  try {
    const auto file = directory_ / pack.name;
    if (!fs::exists(file, ignored)) {
      replace_file(file, head.substr(0, head_length(head)), 0600, Durability::process_crash);
    }
  } catch (const Error&) {
    // With the local disk full, the next agent fetches it again.
  }
  return memory->packs.try_emplace(pack.name, std::move(known)).first->second;
}

std::shared_ptr<const KnownPack> CatalogCache::look_up(Store& store, const PackName& pack,
                                                       bool verify) {
  if (!verify) {
    if (const auto memory = memory_.lock(); memory->packs.contains(pack.name)) {
      return memory->packs.at(pack.name);
    }
    const auto copy = directory_ / pack.name;
    try {
      if (const auto head = try_read_file(copy)) return remember(pack, *head);
    } catch (const Error&) {
      std::error_code ignored;
      fs::remove(copy, ignored);
    }
  }
  std::shared_ptr<const KnownPack> known;
  guard(store, pack, [&] {
    auto head = store.read(pack, 0, usual_head_bytes);
    if (head && head_length(*head) > head->size()) head = store.read(pack, 0, head_length(*head));
    if (head) known = remember(pack, *head);
  });
  return known;
}

void CatalogCache::forget_all_but(const Listing& listing) {
  std::set<std::string> listed;
  for (const auto& pack : listing.packs) listed.insert(pack.name);
  const auto memory = memory_.lock();
  std::erase_if(memory->packs, [&](const auto& pack) { return !listed.contains(pack.first); });
  for (const auto& name : names_in(directory_)) {
    std::error_code ignored;
    if (!listed.contains(name)) fs::remove(directory_ / name, ignored);
  }
}

CatalogCache::Loaded CatalogCache::load(Store& store, Listing listing, const std::string& platform,
                                        bool verify) {
  if (verify) memory_.lock()->skipped.clear();
  const auto is_skipped = [&](const PackName& pack) {
    return memory_.lock()->skipped.contains(pack.name);
  };
  Catalog::Packs packs;
  bool is_stale = false;
  for (const auto& pack : listing.packs) {
    if (pack.platform != platform || is_skipped(pack)) continue;
    auto known = look_up(store, pack, verify);
    is_stale = is_stale || (!known && !is_skipped(pack));
    if (known) packs.push_back(std::move(known));
  }
  forget_all_but(listing);
  return {std::make_shared<const Catalog>(platform, std::move(listing), std::move(packs)),
          is_stale};
}

bool CatalogCache::fetch(Store& store, const KnownPack& pack,
                         const std::function<void(PackReader&)>& read) {
  PackReader reader(pack, [&](std::uint64_t offset) {
    auto part = store.read(pack.name, offset, store_part_bytes);
    if (!part) throw PackVanished();
    return std::move(*part);
  });
  bool complete = false;
  try {
    guard(store, pack.name, [&] {
      read(reader);
      complete = true;
    });
  } catch (const PackVanished&) {
    return false;
  }
  return complete;
}

std::uint64_t CatalogCache::publish(Store& store, const Catalog& catalog,
                                    const v1::PackManifest& manifest,
                                    const PackContents& contents) {
  Store::Draft draft(store);
  const auto written =
      write_pack(manifest, contents, [&](std::string_view bytes) { draft.append(bytes); });
  const auto pack = new_pack_name(catalog.platform(), catalog.listing().generation, draft.size());
  draft.commit(pack.name, written.header);
  try {
    remember(pack, written.header + written.manifest);
  } catch (const Error& error) {
    // Compaction writes while it reads, and the pack that it reads is not to blame.
    fail(Fault::unavailable, "cannot use the new pack: {}", error.what());
  }
  return pack.bytes;
}

}  // namespace preheat::daemon::cache
