#include "daemon/cache/store/cataloguer.h"

#include <algorithm>

namespace preheat::daemon {
namespace {

constexpr Seconds for_ever(1e18);
/// Most manifests fit in one read of this size.
constexpr std::uint64_t usual_head_bytes = 64 * kibibyte;
/// Enough for a million files. A store that claims more must not take the node's memory.
constexpr std::size_t most_manifest_bytes = 128 * mebibyte;

}  // namespace

fs::path Cataloguer::manifest_directory() const {
  return private_directory(state_.setup.directory()) / "manifests";
}

Listing Cataloguer::list_current_generation(Store& store) {
  for (int attempt = 0; attempt < 3; ++attempt) {
    const auto asked_at_serial = state_.current_contents()->ledger().last_serial();
    auto listing = store.list();
    std::uint64_t wanted = 0;
    {
      const auto contents = state_.current_contents();
      auto& ledger = contents->ledger();
      if (ledger.clear_pending()) {
        wanted = std::max(ledger.generation(), listing.generation + 1);
      } else if (listing.generation < ledger.generation()) {
        wanted = ledger.generation();  // The store has lost its mark.
      } else {
        if (listing.generation > ledger.generation()) {
          // What a job wrote while we were asking came after the clear.
          ledger.mark_cleared(asked_at_serial);
          ledger.set_generation(listing.generation, false);
        }
        return listing;
      }
    }
    store.mark(generation_name(wanted), for_ever);
    const auto contents = state_.contents.lock();
    if (contents->ledger().generation() <= wanted) contents->ledger().set_generation(wanted, false);
  }
  fail(Fault::unavailable, "the store does not keep what is written to it");
}

void Cataloguer::guard(Store& store, const PackName& pack, const std::function<void()>& read) {
  const auto skip = [&] {
    const auto memory = memory_.lock();
    memory->packs.erase(pack.name);
    internal::CacheActivity news;
    news.set_skipped_packs(memory->skipped.insert(pack.name).second ? 1 : 0);
    state_.add_news(news);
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

std::shared_ptr<const KnownPack> Cataloguer::remember(const PackName& pack, std::string_view head) {
  auto known = std::make_shared<const KnownPack>(KnownPack{pack, read_manifest(head, pack.bytes)});
  const auto memory = memory_.lock();
  std::size_t bytes = known->manifest.ByteSizeLong();
  for (const auto& [name, other] : memory->packs)
    bytes += name == pack.name ? 0 : other->manifest.GetCachedSize();
  if (bytes > most_manifest_bytes) throw ForeignPack("the store's manifests are too large");
  std::error_code ignored;
  fs::create_directory(manifest_directory(), ignored);
  try {
    const auto file = manifest_directory() / pack.name;
    if (!fs::exists(file, ignored)) {
      replace_file(file, head.substr(0, head_length(head)), 0600, Durability::process_crash);
    }
  } catch (const Error&) {
    // With the local disk full, the next keeper fetches it again.
  }
  return memory->packs.try_emplace(pack.name, std::move(known)).first->second;
}

std::shared_ptr<const KnownPack> Cataloguer::look_up(Store& store, const PackName& pack,
                                                     bool distrust) {
  if (!distrust) {
    if (const auto memory = memory_.lock(); memory->packs.contains(pack.name)) {
      return memory->packs.at(pack.name);
    }
    const auto copy = manifest_directory() / pack.name;
    try {
      if (const auto head = try_read_file(copy)) return remember(pack, *head);
    } catch (const Error&) {
      std::error_code ignored;
      fs::remove(copy, ignored);
    }
  }
  std::shared_ptr<const KnownPack> known;
  guard(store, pack, [&] {
    auto head = store.read(pack, usual_head_bytes);
    if (head && head_length(*head) > head->size()) head = store.read(pack, head_length(*head));
    if (head) known = remember(pack, *head);
  });
  return known;
}

void Cataloguer::forget_all_but(const Listing& listing) {
  std::set<std::string> listed;
  for (const auto& pack : listing.packs) listed.insert(pack.name);
  const auto memory = memory_.lock();
  std::erase_if(memory->packs, [&](const auto& pack) { return !listed.contains(pack.first); });
  for (const auto& name : names_in(manifest_directory())) {
    std::error_code ignored;
    if (!listed.contains(name)) fs::remove(manifest_directory() / name, ignored);
  }
}

std::shared_ptr<const Catalog> Cataloguer::refresh(Store& store, bool distrust) {
  const std::string platform = state_.contents.lock()->toolbox().platform().name();
  if (distrust) memory_.lock()->skipped.clear();
  const auto is_skipped = [&](const PackName& pack) {
    return memory_.lock()->skipped.contains(pack.name);
  };
  for (int attempts_left = 5;; --attempts_left) {
    auto listing = list_current_generation(store);
    Catalog::Packs packs;
    bool one_vanished = false;
    for (const auto& pack : listing.packs) {
      if (pack.platform != platform || is_skipped(pack)) continue;
      auto known = look_up(store, pack, distrust);
      one_vanished = one_vanished || (!known && !is_skipped(pack));
      if (known) packs.push_back(std::move(known));
    }
    // A compactor has replaced it, and the new pack was there before the old one went.
    if (one_vanished && attempts_left > 0) continue;
    forget_all_but(listing);
    auto catalog = std::make_shared<const Catalog>(platform, std::move(listing), std::move(packs));
    return memory_.lock()->latest = catalog;
  }
}

std::unique_ptr<OpenPack> Cataloguer::fetch(Store& store, const PackName& pack) {
  std::unique_ptr<OpenPack> opened;
  guard(store, pack, [&] {
    if (const auto bytes = store.read(pack, pack.bytes))
      opened = std::make_unique<OpenPack>(*bytes);
  });
  return opened;
}

std::uint64_t Cataloguer::publish(Store& store, const Catalog& catalog,
                                  const PackBuilder& builder) {
  auto bytes = builder.build();
  const auto pack = new_pack_name(catalog.platform(), catalog.listing().generation, bytes.size());
  const auto head = bytes.substr(0, head_length(bytes));
  store.write(pack, std::move(bytes));
  remember(pack, head);
  return pack.bytes;
}

}  // namespace preheat::daemon
