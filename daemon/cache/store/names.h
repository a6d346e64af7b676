/// The files in a user's directory of the shared store. One listing tells all that a job's start
/// needs, because the names carry it:
///
///   <platform>.<generation>.<bytes>.<random>.pack
///   generation.<number>        how often the user has cleared their caches
///   compacting.<platform>      a hint that somebody is at it; nobody ever waits for it
///   draft.<random>             a pack on its way in
///   damaged.<pack's name>      a pack that a reader found damaged
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace preheat::daemon {

struct PackName {
  std::string name;
  std::string platform;
  std::uint64_t generation = 0;
  std::uint64_t bytes = 0;
};

/// Unique, with no need to ask the store.
[[nodiscard]] PackName new_pack_name(const std::string& platform, std::uint64_t generation,
                                     std::uint64_t bytes);
[[nodiscard]] std::string generation_name(std::uint64_t generation);

struct Listing {
  /// The highest that has a mark.
  std::uint64_t generation = 0;
  /// Of that generation, for all platforms.
  std::vector<PackName> packs;
  /// The packs and marks of older generations.
  std::vector<std::string> obsolete;
  /// Drafts and damaged packs.
  std::vector<std::string> debris;
};

/// Names that are none of the above are passed over.
[[nodiscard]] Listing read_listing(std::span<const std::string> names);

}  // namespace preheat::daemon
