/// Decides where the caches go, and how much room they get there.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "daemon/cache/mounts.h"
#include "daemon/config/config.h"
#include "preheat/internal/probe.pb.h"
#include "preheat/internal/slurm_setup.pb.h"

namespace preheat::daemon::cache {

struct PlacementInputs {
  std::vector<Mount> mounts;
  std::function<StorageKind(const Mount&)> kind_of;
  /// Measures a directory, under a deadline. Never called for a network mount. May throw.
  std::function<internal::StorageProbe(const fs::path&)> probe;
  /// Root may also use /var/cache.
  bool as_root = false;
  /// The directory that was chosen last time, if any.
  fs::path previous;
  /// Jobs are using `previous`, so it stays even when it is nearly full.
  bool previous_in_use = false;
  /// Slurm's jobs do not see what is in these.
  internal::PrivateDirectories hidden;
};

/// Every candidate with its reason, best first. At most one is chosen.
[[nodiscard]] std::vector<v1::StorageCandidate> choose_storage(const PlacementInputs& inputs,
                                                               const CacheConfig& config);

struct StorageLimits {
  std::uint64_t max_bytes = 0;
  /// With less free space than this, new jobs run unmanaged.
  std::uint64_t reserve_bytes = 0;
};

[[nodiscard]] StorageLimits limits_for(StorageKind kind, std::uint64_t capacity_bytes,
                                       const CacheConfig& config);

/// With fewer free inodes than this, a file system counts as full.
constexpr std::uint64_t reserve_inodes = 1000;

}  // namespace preheat::daemon::cache
