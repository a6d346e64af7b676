#include "daemon/cache/agent/transfers.h"
#include "daemon/cache/model/publish_plan.h"

namespace preheat::daemon::cache {
namespace {

/// By then nobody is still writing a draft, and an operator has had time to look at damage.
constexpr std::chrono::hours debris_lifetime(6);
/// Entries are linked into the stage this many at a time, so that the state's thread stays free.
constexpr std::size_t link_batch = 64;

struct ChangedMeanwhile : std::exception {};

/// Fills packs from the local entries, and tells the ledger what became of each.
class Publication {
 public:
  Publication(const TransferContext& context, std::shared_ptr<const Catalog> catalog,
              SizeClass size, Transfer& moved)
      : context_(context),
        catalog_(std::move(catalog)),
        size_(size),
        stage_(context.setup.directory()),
        moved_(moved) {}

  void add(std::span<const std::string> keys) {
    const auto generation = catalog_->listing().generation;
    auto candidates = context_.owner.call([&](AgentState& state) { return link(state, keys); });
    for (auto& candidate : candidates) {
      if (catalog_->listing().generation != generation) return;
      read(std::move(candidate));
      if (size_ == SizeClass::large || pending_bytes_ >= full_pack_bytes) flush();
    }
  }

  void flush() {
    // Listed again just before the write: another node may have been quicker.
    if (Clock::now() - listed_at_ > std::chrono::milliseconds(20) && !pending_.empty()) {
      const auto generation = catalog_->listing().generation;
      catalog_ = refresh_catalog(context_);
      if (catalog_->listing().generation != generation) pending_.clear();
    }
    pending_bytes_ = 0;
    auto candidates = std::exchange(pending_, {});
    context_.owner.call([&](AgentState& state) {
      const auto& ledger = state.cache.ledger();
      std::erase_if(candidates, [&](const Candidate& each) {
        const auto* record = ledger.find(each.linked.key);
        return record == nullptr || record->serial != each.serial || !record->is_shared() ||
               ledger.deletions().is_pending(each.linked.key);
      });
    });
    try {
      write(candidates);
    } catch (const ChangedMeanwhile&) {
      return;
    }
    context_.owner.call([&](AgentState& state) {
      for (const auto& each : candidates)
        state.cache.ledger().note_published(each.before, each.packed);
    });
  }

  [[nodiscard]] bool passed_over_other_size() const { return passed_over_other_size_; }

 private:
  struct Candidate {
    LinkedEntry linked;
    /// The ledger's entry when the files were linked.
    v1::LedgerEntry before;
    std::uint64_t serial = 0;
    std::vector<EntryFile> files;
    v1::PackedEntry packed;
  };

  /// Writes a pack of those that add to the store.
  void write(std::vector<Candidate>& candidates) {
    v1::PackManifest manifest;
    std::vector<const Candidate*> included;
    for (auto& each : candidates) {
      const auto& key = each.linked.key;
      if (!assign_version(each.packed, each.before, catalog_->winner(key),
                          catalog_->deleted_below(key)))
        continue;
      *manifest.add_entries() = each.packed;
      included.push_back(&each);
    }
    if (included.empty()) return;
    const auto contents = [&](const ByteSink& sink) {
      for (const auto* each : included) copy_content(*each, sink);
    };
    moved_.set_bytes(moved_.bytes() +
                     context_.catalogs.publish(context_.store, *catalog_, manifest, contents));
    moved_.set_entries(moved_.entries() + included.size());
  }

  /// A large entry is read a second time for this, while a job may be rewriting it.
  void copy_content(const Candidate& candidate, const ByteSink& sink) const {
    for (int index = 0; const auto& file : candidate.files) {
      const auto content = file.content();
      if (content.size() != candidate.packed.files(index++).size()) throw ChangedMeanwhile();
      content.copy_to(sink);
    }
    if (size_ == SizeClass::large && !candidate.linked.is_unchanged()) throw ChangedMeanwhile();
  }

  /// On the state's thread.
  std::vector<Candidate> link(AgentState& state, std::span<const std::string> keys) {
    std::vector<Candidate> candidates;
    if (state.cache.ledger().generation() != catalog_->listing().generation) return candidates;
    for (const auto& key : keys) {
      state.cache.rescan_entry(key);
      const auto* record = state.cache.ledger().find(key);
      if (record == nullptr || !record->is_shared()) continue;
      std::uint64_t bytes = 0;
      for (const auto& member : state.cache.members_of(key))
        bytes += member.role.scratch ? 0 : member.file.stamp.size;
      if (size_class(bytes) != size_) {
        passed_over_other_size_ = true;
        continue;
      }
      candidates.push_back({.linked = stage_.link(state.cache, key),
                            .before = record->entry,
                            .serial = record->serial});
    }
    return candidates;
  }

  void read(Candidate candidate) {
    const auto& key = candidate.linked.key;
    const auto outcome = stage_.read(candidate.linked, context_.tool_set, candidate.files);
    if (outcome == Stage::Outcome::changed_meanwhile) return;
    if (outcome != Stage::Outcome::complete) {
      const bool usable = outcome == Stage::Outcome::cannot_be_packed;
      return context_.owner.call([&](AgentState& state) {
        if (!state.cache.ledger().note_withheld(key, candidate.before, usable)) return;
        state.activity.set_withheld_entries(state.activity.withheld_entries() + 1);
      });
    }
    candidate.packed = describe_entry(key, candidate.files);
    pending_bytes_ += content_bytes(candidate.packed) + 4096;
    pending_.push_back(std::move(candidate));
  }

  const TransferContext& context_;
  std::shared_ptr<const Catalog> catalog_;
  const SizeClass size_;
  bool passed_over_other_size_ = false;
  Clock::time_point listed_at_ = Clock::now();
  Stage stage_;
  Transfer& moved_;
  std::vector<Candidate> pending_;
  std::uint64_t pending_bytes_ = 0;
};

}  // namespace

bool publish_entries(const TransferContext& context, SizeClass size, bool verify, Transfer& moved) {
  auto catalog = refresh_catalog(context, verify);
  // First, since it may be these that fill the user's quota.
  context.store.remove(catalog->listing().obsolete);
  context.store.remove(catalog->listing().debris, debris_lifetime);
  // Before the entries, so that one that was compiled again gets the higher revision.
  if (size == SizeClass::small && publish_deletions(context, *catalog, moved))
    catalog = refresh_catalog(context);
  const auto keys = context.owner.call([&](AgentState& state) {
    return plan_publishing(catalog.get(), state.cache.ledger(), state.tool_set,
                           state.setup.sharing().quota_bytes());
  });
  if (keys.empty()) return false;
  Publication publication(context, std::move(catalog), size, moved);
  for (std::size_t start = 0; start < keys.size(); start += link_batch) {
    publication.add(std::span(keys).subspan(start, std::min(link_batch, keys.size() - start)));
  }
  publication.flush();
  if (moved.entries() > 0) refresh_catalog(context);
  return publication.passed_over_other_size();
}

}  // namespace preheat::daemon::cache
