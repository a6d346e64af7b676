/// The files in a user's directory of the shared store. One listing tells all that a job's start
/// needs, because the names carry it:
///
///   <platform>.<generation>.<bytes>.<random>.pack
///   generation.<number>        how often the user has cleared their caches
///   cleared.<tool>.<revision>  that tool's entries of a lower revision are void
///   compacting.<platform>      a hint that a node is compacting; nobody waits for it
///   draft.<random>             a pack that is being written
///   damaged.<pack's name>      a pack that a reader found damaged
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "daemon/cache/model/catalog.h"

namespace preheat::daemon::cache {

/// Unique, with no need to ask the store.
[[nodiscard]] PackName new_pack_name(const std::string& platform, std::uint64_t generation,
                                     std::uint64_t bytes);
[[nodiscard]] std::string generation_name(std::uint64_t generation);
[[nodiscard]] std::string cleared_tool_name(const std::string& tool, std::uint32_t below);

/// Names that are none of the above are passed over.
[[nodiscard]] Listing read_listing(std::span<const std::string> names);

}  // namespace preheat::daemon::cache
