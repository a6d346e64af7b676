/// Arithmetic on amounts of storage.
#pragma once

#include <algorithm>

#include "preheat/v1/cache.pb.h"

namespace preheat::daemon::cache {

[[nodiscard]] inline v1::Footprint footprint(std::uint64_t bytes, std::uint64_t inodes) {
  v1::Footprint made;
  made.set_bytes(bytes);
  made.set_inodes(inodes);
  return made;
}

[[nodiscard]] inline v1::Footprint plus(const v1::Footprint& left, const v1::Footprint& right) {
  return footprint(left.bytes() + right.bytes(), left.inodes() + right.inodes());
}

[[nodiscard]] inline v1::Footprint smaller(const v1::Footprint& left, const v1::Footprint& right) {
  return footprint(std::min(left.bytes(), right.bytes()), std::min(left.inodes(), right.inodes()));
}

/// Stops at zero.
[[nodiscard]] inline v1::Footprint minus(const v1::Footprint& left, const v1::Footprint& right) {
  const auto taken = smaller(left, right);
  return footprint(left.bytes() - taken.bytes(), left.inodes() - taken.inodes());
}

[[nodiscard]] inline v1::Footprint scaled(const v1::Footprint& amount, double factor) {
  return footprint(static_cast<std::uint64_t>(static_cast<double>(amount.bytes()) * factor),
                   static_cast<std::uint64_t>(static_cast<double>(amount.inodes()) * factor));
}

[[nodiscard]] inline bool exceeds(const v1::Footprint& used, const v1::Footprint& limit) {
  return used.bytes() > limit.bytes() || used.inodes() > limit.inodes();
}

/// Eviction goes down to this part of a limit, so that it need not run after every job.
constexpr double eviction_target = 0.9;
/// Restoring stops at this part of a limit, so that it never brings back what was just evicted.
constexpr double restore_target = 0.8;
/// Or at this part, for entries that are newer than some that the node has.
constexpr double hot_restore_target = 0.95;

}  // namespace preheat::daemon::cache
