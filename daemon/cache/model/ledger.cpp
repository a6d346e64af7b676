#include "daemon/cache/model/ledger.h"

#include <algorithm>

#include "common/digest.h"

namespace preheat::daemon::cache {
namespace {

/// Adds to a stored list of digests and to the set that mirrors it. When full, the older half goes.
void remember(std::uint64_t value, google::protobuf::RepeatedField<std::uint64_t>& list,
              std::unordered_set<std::uint64_t>& set) {
  constexpr int longest = 100'000;
  if (list.size() >= longest) {
    list.erase(list.begin(), list.begin() + longest / 2);
    set = {list.begin(), list.end()};
  }
  list.Add(value);
  set.insert(value);
}

std::uint64_t version_digest(const v1::PackedEntry& stored) {
  return digest(stored.key(), stored.content_digest());
}

void set_version(v1::LedgerEntry& entry, const v1::PackedEntry& packed) {
  entry.set_revision(packed.revision());
  entry.set_files(packed.files_size());
  entry.set_content_digest(packed.content_digest());
}

}  // namespace

Ledger::Ledger(v1::Ledger stored) : header_(std::move(stored)) {
  for (auto& entry : *header_.mutable_entries()) {
    const std::unique_ptr<std::string> key(entry.release_key());
    if (key) records_[*key].entry = std::move(entry);
  }
  google::protobuf::RepeatedPtrField<v1::LedgerEntry>().Swap(header_.mutable_entries());
  deletions_ = Deletions(std::move(*header_.mutable_deletions()));
  header_.clear_deletions();
  evicted_.insert(header_.evicted_keys().begin(), header_.evicted_keys().end());
  refused_.insert(header_.refused_entries().begin(), header_.refused_entries().end());
}

v1::Ledger Ledger::to_message() const {
  auto message = header_;
  message.set_format_version(format_version);
  *message.mutable_deletions() = deletions_.to_message();
  for (const auto& [key, record] : records_) (*message.add_entries() = record.entry).set_key(key);
  return message;
}

void Ledger::begin_job(const std::string& id) {
  if (header_.job_epochs().contains(id)) return;
  header_.set_epoch(epoch() + 1);
  header_.set_ended_jobs_at_last_start(header_.ended_jobs());
  (*header_.mutable_job_epochs())[id] = epoch();
}

void Ledger::keep_jobs(const std::set<std::string>& ids) {
  auto& jobs = *header_.mutable_job_epochs();
  for (auto job = jobs.begin(); job != jobs.end();) {
    const bool ended = !ids.contains(job->first);
    header_.set_ended_jobs(header_.ended_jobs() + (ended ? 1 : 0));
    job = ended ? jobs.erase(job) : std::next(job);
  }
}

void Ledger::end_job(const std::string& id, std::int64_t now, internal::CacheActivity& activity) {
  auto& jobs = *header_.mutable_job_epochs();
  if (!jobs.contains(id)) return;
  const std::uint64_t start = jobs.at(id);
  for (auto& [key, record] : records_) {
    auto& entry = record.entry;
    // All that one job used gets the same time, so that eviction can take it together.
    if (std::max(entry.read_epoch(), entry.write_epoch()) >= start) entry.set_used_at(now);
    if (entry.unsettled() != v1::LedgerEntry::USE_UNSPECIFIED && record.shape.counted) {
      const bool is_hit = entry.unsettled() == v1::LedgerEntry::HIT;
      ++(is_hit ? *activity.mutable_hits() : *activity.mutable_misses())[record.shape.tool->name()];
    }
    entry.clear_unsettled();
  }
  jobs.erase(id);
  header_.set_ended_jobs(header_.ended_jobs() + 1);
}

Ledger::Counts Ledger::counts_of(const std::string& id) const {
  Counts counts;
  if (!header_.job_epochs().contains(id)) return counts;
  const std::uint64_t start = header_.job_epochs().at(id);
  for (const auto& [key, record] : records_) {
    const auto& entry = record.entry;
    if (record.shape.content_files == 0 ||
        std::max(entry.read_epoch(), entry.write_epoch()) < start) {
      continue;
    }
    auto& tool = counts[record.shape.tool->name()];
    if (!record.shape.counted) continue;
    if (entry.write_epoch() >= start) {
      ++tool.misses;
      tool.causes.insert(entry.cause());
    } else {
      ++tool.hits;
    }
  }
  return counts;
}

/// For the totals, a read is another hit only if a job has ended and another begun since the
/// entry's last use. Until then it may be the same job reading again, and jobs that overlap share
/// one count.
void Ledger::note_read(std::string_view key, std::int64_t now) {
  const auto record = records_.find(key);
  if (record == records_.end() || !has_jobs()) return;
  auto& entry = record->second.entry;
  entry.set_opened_at(now);
  if (entry.ended_jobs_at_use() <= header_.ended_jobs_at_last_start())
    entry.set_unsettled(v1::LedgerEntry::HIT);
  entry.set_ended_jobs_at_use(header_.ended_jobs() + 1);
  entry.set_read_epoch(epoch());
}

bool Ledger::has_running_writer(const v1::LedgerEntry& entry) const {
  const auto& jobs = header_.job_epochs();
  return std::any_of(jobs.begin(), jobs.end(),
                     [&](const auto& job) { return job.second <= entry.write_epoch(); });
}

/// One compilation is one miss, however many jobs start and end around it.
void Ledger::note_write(v1::LedgerEntry& entry) {
  if (!has_running_writer(entry)) {
    if (entry.write_epoch() > 0) entry.set_cause(v1::ToolUse::FIRST_TIME);
    entry.set_unsettled(v1::LedgerEntry::MISS);
  } else if (entry.unsettled() == v1::LedgerEntry::HIT) {
    entry.clear_unsettled();
  }
  entry.set_ended_jobs_at_use(header_.ended_jobs() + 1);
  entry.set_write_epoch(epoch());
}

bool Ledger::note_shape(const std::string& key, const EntryShape& shape, bool written,
                        std::int64_t now) {
  if (shape.inodes == 0) {
    records_.erase(key);
    return false;
  }
  const auto [found, is_new] = records_.try_emplace(key);
  auto& entry = found->second.entry;
  found->second.shape = shape;
  if (is_new) {
    found->second.serial = ++last_serial_;
    entry.set_used_at(now);
    entry.set_cause(evicted_.erase(digest(key)) > 0 ? v1::ToolUse::EVICTED
                                                    : v1::ToolUse::FIRST_TIME);
  }
  if (entry.signature() == shape.signature) return false;
  entry.set_signature(shape.signature);
  entry.set_changed(true);
  entry.set_withheld(false);
  if (!written || shape.content_files == 0 || !has_jobs()) return false;
  // A view lacks the cleared graphs, so its job compiles them while they are still here.
  if (shape.screening != 0 && shape.counted) entry.set_cleared(false);
  entry.set_opened_at(now);
  note_write(entry);
  return true;
}

void Ledger::note_cost(std::string_view key, const std::optional<v1::CompileCost>& cost) {
  const auto record = records_.find(key);
  if (record == records_.end()) return;
  record->second.entry.clear_cost();
  if (cost) *record->second.entry.mutable_cost() = *cost;
}

void Ledger::note_evicted(const std::string& key) {
  remember(digest(key), *header_.mutable_evicted_keys(), evicted_);
}

bool Ledger::has_evicted(std::string_view key) const { return evicted_.contains(digest(key)); }

void Ledger::note_screened(const std::string& key, const std::string& reason) {
  const auto found = records_.find(key);
  if (found == records_.end()) return;
  found->second.entry.set_screened(found->second.shape.screening);
  found->second.entry.set_rank_bound(reason);
}

void Ledger::note_refused(const v1::PackedEntry& stored) {
  remember(version_digest(stored), *header_.mutable_refused_entries(), refused_);
}

bool Ledger::has_refused(const v1::PackedEntry& stored) const {
  return !refused_.empty() && refused_.contains(version_digest(stored));
}

void Ledger::pull_back_to(std::int64_t now) {
  std::int64_t lead = 0;
  for (const auto& [key, record] : records_) {
    lead = std::max({lead, record.entry.used_at() - now, record.entry.arrived_at() - now});
  }
  if (lead == 0) return;
  const auto pulled = [&](std::int64_t time) {
    return time > now ? std::max<std::int64_t>(time - lead, 1) : time;
  };
  for (auto& [key, record] : records_) {
    record.entry.set_used_at(pulled(record.entry.used_at()));
    record.entry.set_arrived_at(pulled(record.entry.arrived_at()));
    record.entry.set_opened_at(std::min(record.entry.opened_at(), now));
  }
}

void Ledger::forget_missing() {
  std::erase_if(records_, [](const auto& record) { return record.second.shape.inodes == 0; });
}

void Ledger::mark_cleared(std::uint64_t up_to_serial) {
  for (auto& [key, record] : records_) {
    if (record.serial <= up_to_serial) record.entry.set_cleared(true);
  }
  header_.clear_evicted_keys();
  evicted_.clear();
}

void Ledger::clear(bool shared) {
  mark_cleared(UINT64_MAX);
  if (!shared) return;
  header_.set_generation(generation() + 1);
  header_.set_clear_pending(true);
}

std::optional<std::uint64_t> Ledger::observe_generation(std::uint64_t stored,
                                                        std::uint64_t serial) {
  if (clear_pending()) return std::max(generation(), stored + 1);
  if (stored < generation()) return generation();  // The store has lost its mark.
  // What a job wrote during the listing came after the clear.
  if (stored > generation()) mark_cleared(serial);
  header_.set_generation(stored);
  return std::nullopt;
}

void Ledger::note_generation_stored(std::uint64_t stored) {
  if (generation() > stored) return;  // The user has cleared again meanwhile.
  header_.set_generation(stored);
  header_.set_clear_pending(false);
}

const Record* Ledger::find(std::string_view key) const {
  const auto found = records_.find(key);
  return found == records_.end() ? nullptr : &found->second;
}

void Ledger::note_restored(const v1::PackedEntry& stored) {
  const auto found = records_.find(stored.key());
  if (found == records_.end()) return;
  auto& entry = found->second.entry;
  entry.set_changed(false);
  set_version(entry, stored);
  note_cost(stored.key(), stored.has_cost() ? std::optional(stored.cost()) : std::nullopt);
  entry.set_arrived_at(entry.used_at());
  entry.set_used_at(std::min(std::max<std::int64_t>(stored.used_at(), 1), entry.arrived_at()));
  entry.set_cause(v1::ToolUse::FIRST_TIME);
}

void Ledger::note_published(const v1::LedgerEntry& before, const v1::PackedEntry& packed) {
  const auto found = records_.find(packed.key());
  if (found == records_.end()) return;
  auto& entry = found->second.entry;
  if (entry.revision() != before.revision()) return;  // A restore has replaced it meanwhile.
  set_version(entry, packed);
  entry.set_changed(entry.signature() != before.signature());
}

bool Ledger::note_withheld(const std::string& key, const v1::LedgerEntry& before, bool usable) {
  const auto found = records_.find(key);
  if (found == records_.end() || found->second.entry.signature() != before.signature())
    return false;
  found->second.entry.set_withheld(true);
  found->second.entry.set_sound(usable);
  return true;
}

}  // namespace preheat::daemon::cache
