/// Decides whether a problem fits in memory, whatever size was typed.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>

namespace preheat::kernels::run {

/// Sizes stop here instead of wrapping around.
constexpr std::uint64_t too_many_bytes = UINT64_MAX;

[[nodiscard]] constexpr std::uint64_t saturating_add(std::uint64_t left, std::uint64_t right) {
  return left > too_many_bytes - right ? too_many_bytes : left + right;
}

[[nodiscard]] constexpr std::uint64_t saturating_multiply(std::uint64_t left, std::uint64_t right) {
  return right != 0 && left > too_many_bytes / right ? too_many_bytes : left * right;
}

/// What one rank will allocate.
struct MemoryNeed {
  std::uint64_t device_bytes = 0;
  std::uint64_t staging_bytes = 0;

  friend MemoryNeed operator+(const MemoryNeed& left, const MemoryNeed& right) {
    return {saturating_add(left.device_bytes, right.device_bytes),
            saturating_add(left.staging_bytes, right.staging_bytes)};
  }
};

/// What one rank may allocate on its device.
struct Allowance {
  std::uint64_t device_bytes = too_many_bytes;
  /// Whether the rest may go to the host's memory.
  bool may_spill = false;

  [[nodiscard]] Allowance less(std::uint64_t bytes) const {
    return {device_bytes - std::min(device_bytes, bytes), may_spill};
  }
};

/// What one rank of a node needs, and on which GPU.
struct RankNeed {
  std::string gpu_uuid;  ///< Empty on the CPU.
  MemoryNeed need;
};

struct FreeMemory {
  std::uint64_t device_bytes = 0;
  std::uint64_t host_bytes = 0;
  /// The user's limit on the device's memory, which on the CPU is the host's.
  std::uint64_t limit_bytes = too_many_bytes;
};

/// What the ranks on one device may allocate together.
[[nodiscard]] std::uint64_t usable_device_bytes(const FreeMemory& free);

/// Throws Fault::bad_input, with the sizes, unless the host and the GPU with this UUID have room
/// for all of the ranks that use them.
void require_room(std::span<const RankNeed> ranks, const std::string& gpu_uuid,
                  const FreeMemory& free, bool may_spill = false);

}  // namespace preheat::kernels::run
