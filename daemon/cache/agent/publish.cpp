#include "daemon/cache/agent/plans.h"
#include "daemon/cache/agent/stage.h"
#include "daemon/cache/agent/transfers.h"

namespace preheat::daemon {
namespace {

/// By then no writer is still at a draft, and an operator has had time to look at damage.
constexpr std::chrono::hours debris_lifetime(6);

/// Fills packs from the local entries, and notes in the ledger what became of each.
class Publication {
 public:
  Publication(AgentState& state, Cataloguer& cataloguer, Store& store,
              std::shared_ptr<const Catalog> catalog, Transfer& moved)
      : state_(state),
        cataloguer_(cataloguer),
        store_(store),
        catalog_(std::move(catalog)),
        stage_(state.setup.directory()),
        moved_(moved) {}

  void examine(const std::string& key) {
    Examined examined{.key = key};
    LinkedEntry linked;
    {
      const auto contents = state_.current_contents();
      contents->look_again(key);
      const auto found = contents->ledger().records().find(key);
      if (found == contents->ledger().records().end() || !found->second.is_shared() ||
          contents->ledger().generation() != catalog_->listing().generation) {
        return;
      }
      examined.before = found->second.entry;
      linked = stage_.link(*contents, key);
    }
    const auto outcome = stage_.read(linked, state_.toolbox, examined.files);
    if (outcome == Stage::Outcome::changed_meanwhile) return;
    if (outcome != Stage::Outcome::whole)
      return withhold(examined, outcome == Stage::Outcome::cannot_travel);

    const auto& before = examined.before;
    auto& entry = examined.entry = describe_entry(key, examined.files);
    const bool is_same = before.revision() > 0 && before.content_digest() == entry.content_digest();
    entry.set_revision(before.revision() + (is_same ? 0 : 1));
    entry.set_used_at(before.used_at());
    pending_bytes_ += content_bytes(entry) + 4096;
    pending_.push_back(std::move(examined));
    if (pending_bytes_ >= full_pack_bytes) flush();
  }

  void flush() {
    // Looked at again just before the write: another node may have been quicker.
    if (Clock::now() - listed_at_ > std::chrono::milliseconds(20) && !pending_.empty()) {
      const auto generation = catalog_->listing().generation;
      catalog_ = cataloguer_.refresh(store_);
      if (catalog_->listing().generation != generation) pending_.clear();
    }
    PackBuilder builder;
    for (auto& examined : pending_) {
      auto& entry = examined.entry;
      const auto* stored = catalog_->winner(examined.key);
      if (stored != nullptr && stored->content_digest() == entry.content_digest()) {
        entry.set_revision(stored->revision());
      } else if (adds_to(stored, entry.revision(), entry.files_size())) {
        builder.add(entry, examined.files);
      }
      examined.files.clear();
    }
    if (!builder.is_empty()) {
      moved_.set_bytes(moved_.bytes() + cataloguer_.publish(store_, *catalog_, builder));
      moved_.set_entries(moved_.entries() + builder.manifest().entries_size());
    }
    for (const auto& examined : std::exchange(pending_, {})) settle(examined);
    pending_bytes_ = 0;
  }

 private:
  struct Examined {
    std::string key;
    v1::LedgerEntry before;
    std::vector<EntryFile> files;
    v1::PackedEntry entry;
  };

  void withhold(const Examined& examined, bool sound) {
    const auto contents = state_.contents.lock();
    const auto found = contents->ledger().records().find(examined.key);
    if (found == contents->ledger().records().end() ||
        found->second.entry.signature() != examined.before.signature()) {
      return;
    }
    found->second.entry.set_withheld(true);
    found->second.entry.set_sound(sound);
    internal::CacheActivity news;
    news.set_withheld_entries(1);
    state_.add_news(news);
  }

  void settle(const Examined& examined) {
    const auto contents = state_.contents.lock();
    const auto found = contents->ledger().records().find(examined.key);
    if (found == contents->ledger().records().end()) return;
    auto& noted = found->second.entry;
    if (noted.revision() != examined.before.revision()) return;  // Replaced meanwhile.
    noted.set_revision(examined.entry.revision());
    noted.set_files(examined.entry.files_size());
    noted.set_content_digest(examined.entry.content_digest());
    noted.set_changed(noted.signature() != examined.before.signature());
  }

  AgentState& state_;
  Cataloguer& cataloguer_;
  Store& store_;
  std::shared_ptr<const Catalog> catalog_;
  Clock::time_point listed_at_ = Clock::now();
  Stage stage_;
  Transfer& moved_;
  std::vector<Examined> pending_;
  std::uint64_t pending_bytes_ = 0;
};

}  // namespace

void publish_entries(AgentState& state, Cataloguer& cataloguer, Store& store, bool distrust,
                     Transfer& moved) {
  auto catalog = cataloguer.refresh(store, distrust);
  // First, since it may be these that fill the user's quota.
  store.remove(catalog->listing().obsolete);
  store.remove(catalog->listing().debris, debris_lifetime);
  std::vector<std::string> keys;
  {
    const auto contents = state.current_contents();
    keys = plan_publishing(catalog.get(), contents->ledger(), contents->toolbox(),
                           state.setup.sharing().quota_bytes());
  }
  if (keys.empty()) return;
  Publication publication(state, cataloguer, store, std::move(catalog), moved);
  for (const auto& key : keys) publication.examine(key);
  publication.flush();
  if (moved.entries() > 0) cataloguer.refresh(store);
}

}  // namespace preheat::daemon
