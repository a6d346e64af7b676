/// Compiles modules until the cache is seen to hold each one, or there is a reason why it does not.
#pragma once

#include "client/binaries/warm/compiler_pool.h"
#include "client/binaries/warm/task_rank.h"
#include "preheat/v1/inspect.pb.h"

namespace preheat::client {

struct WarmingPlan {
  /// Its environment names the cache.
  PoolSettings pool;
  TaskRank rank;
  /// No other driver has written to the cache, so an entry that is found needs no check by this
  /// one.
  bool cache_is_per_driver = false;
  std::function<void(const std::string&)> progress;
};

/// Throws Fault::unavailable when the driver cannot be used at all.
[[nodiscard]] v1::WarmReport warm_items(std::span<const WorkItem> items, Slots& slots,
                                        const WarmingPlan& plan);

}  // namespace preheat::client
