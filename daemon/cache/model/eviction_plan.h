/// Decides what leaves a user's caches, and in which order.
#pragma once

#include <string>
#include <vector>

#include "daemon/cache/model/ledger.h"
#include "daemon/cache/model/tool_set.h"
#include "preheat/v1/state.pb.h"

namespace preheat::daemon::cache {

struct EvictionPolicy {
  v1::Footprint allowance;
  /// What was neither used nor restored since then goes, whatever the allowance.
  std::int64_t unused_since = 0;
  /// So does all that is for another platform or driver.
  bool drop_replaced = false;
};

/// The keys that go even when there is room: litter, and cleared or expired entries.
[[nodiscard]] std::vector<std::string> unwanted_keys(const Ledger& ledger, const ToolSet& tool_set,
                                                     const EvictionPolicy& policy);

struct Evictable {
  std::string key;
  /// 0 for an entry of another platform or driver, so that it is evicted first.
  std::int64_t used_at = 0;
  /// If it goes, so do the others with this flag and the same time, which one job used.
  bool goes_with_its_job = false;
};

/// Least recently used first.
[[nodiscard]] std::vector<Evictable> eviction_order(const Ledger& ledger, const ToolSet& tool_set);

/// Least recently opened first: the entries that may go under a running job, as far as the ledger
/// can tell. Nobody has opened them since `unused_since`, and their tool takes the loss as a miss.
[[nodiscard]] std::vector<std::string> eviction_order_under_jobs(const Ledger& ledger,
                                                                 std::int64_t unused_since);

/// The tools' sizes and the entries' ages, which the daemon needs for its limits and metrics.
[[nodiscard]] v1::CacheUsage measure_usage(const Ledger& ledger, const ToolSet& tool_set);

}  // namespace preheat::daemon::cache
