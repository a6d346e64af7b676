/// Decides what leaves a user's caches, and removes it.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "daemon/cache/agent/contents.h"

namespace preheat::daemon {

struct Evictable {
  const std::string* key = nullptr;
  const Record* record = nullptr;
  /// 0 for another platform's or driver's, which go first.
  std::int64_t used_at = 0;
};

/// Least recently used first.
[[nodiscard]] std::vector<Evictable> eviction_order(const Ledger& ledger, const Toolbox& toolbox);

struct EvictionPolicy {
  v1::Footprint allowance;
  /// What was neither used nor restored since then goes, whatever the allowance.
  std::int64_t unused_since = 0;
  /// So does all that is for another platform or driver.
  bool drop_replaced = false;
};

/// Also removes litter and cleared entries. `may_continue` is asked before each removal.
void evict(Contents& contents, const EvictionPolicy& policy,
           const std::function<bool()>& may_continue, internal::CacheActivity& activity);

/// The sizes and ages that the daemon needs for the node's limits and metrics.
[[nodiscard]] v1::CacheUsage measure_usage(const Contents& contents);

}  // namespace preheat::daemon
