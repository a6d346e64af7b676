/// Decides how much each user's caches may hold, and whose shrink when the node is over its limit.
#pragma once

#include <sys/types.h>

#include <map>

#include "preheat/v1/state.pb.h"

namespace preheat::daemon::cache {

using UsageByUser = std::map<uid_t, const v1::CacheUsage*>;

/// What each user who must shrink may keep. The least recently used entries go, whoever owns them,
/// but nobody is pushed below a fair share of the limit: a user who is never idle always has the
/// newest entries, and would otherwise crowd everybody out.
[[nodiscard]] std::map<uid_t, v1::Footprint> plan_shrinking(const UsageByUser& users,
                                                            const v1::Footprint& limit);

/// The allowances at one moment.
class Quotas {
 public:
  Quotas(const UsageByUser& users, const v1::Footprint& per_user, const v1::Footprint& node_limit);

  [[nodiscard]] v1::Footprint allowance(uid_t uid) const;
  /// Under a running job only what has long been unused is evicted. So a user who is still over the
  /// allowance gets no caches for further jobs.
  [[nodiscard]] bool admits_job(uid_t uid, const v1::Footprint& used, bool has_running_jobs) const;

 private:
  v1::Footprint usual_;
  std::map<uid_t, v1::Footprint> shrinking_;
};

}  // namespace preheat::daemon::cache
