/// What each user's caches hold and how often they hit, as the agents last reported it.
#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "daemon/cache/quotas.h"
#include "daemon/cache/storage.h"
#include "daemon/jobs/job_table.h"
#include "preheat/internal/agent.pb.h"

namespace preheat::daemon::cache {

/// Safe from any thread, and never waits for an agent. It outlasts a restart.
class UserStatistics {
 public:
  UserStatistics(const Config& config, State& state, const Storage& storage, const JobTable& jobs);

  /// The reply must have been sanitized.
  void record(uid_t uid, const internal::AgentReply& reply);
  void note_job_start(uid_t uid);
  void add_saving(uid_t uid, const v1::Saving& saving);
  /// Forgets the usage of users who have no directory, since somebody may have emptied the
  /// storage. Returns those who have one and whose usage is not known.
  std::vector<uid_t> match_directories();

  /// Empty for a user of whom nothing is known.
  [[nodiscard]] v1::CacheUsage usage_of(uid_t uid) const;
  [[nodiscard]] std::vector<uid_t> users() const;
  [[nodiscard]] v1::Footprint used() const;
  [[nodiscard]] Quotas quotas() const;
  [[nodiscard]] std::vector<v1::UserCache> describe() const;
  /// What keeps one user, or anybody, cold or unmanaged. A long list is cut short.
  [[nodiscard]] std::vector<std::string> problems(std::optional<uid_t> only) const;

 private:
  const Config& config_;
  State& state_;
  const Storage& storage_;
  const JobTable& jobs_;
  Guarded<std::map<uid_t, v1::StoredAccount>> users_;
};

}  // namespace preheat::daemon::cache
