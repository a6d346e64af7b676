/// The CUDA driver's cache of compiled PTX: where it is, how large it may be, and its entries.
#pragma once

#include <optional>
#include <vector>

#include "common/process.h"
#include "common/units.h"

namespace preheat {

constexpr std::uint64_t default_cuda_cache_bytes = gibibyte;
constexpr std::uint64_t largest_cuda_cache_bytes = 4 * gibibyte;

/// An entry is this header, then its key, which holds all the PTX, then the code.
constexpr std::uint64_t cuda_entry_header_bytes = 28;

/// The length of an entry's key, given the start of its file. Nothing unless the entry is complete.
[[nodiscard]] std::optional<std::uint64_t> cuda_entry_key_bytes(std::string_view start,
                                                                std::uint64_t file_bytes);

/// The files that may be entries: all but the index.
[[nodiscard]] std::vector<fs::path> cuda_cache_files(const fs::path& directory);

/// Gives a cache that has no index, or an empty file, an index of no entries. The driver finds
/// entries without one, but deletes them all at its next miss. A failure is not reported, since
/// it costs only that.
void ensure_cuda_index(const fs::path& directory);

/// The cache of a process with this environment. Empty when that names no directory.
[[nodiscard]] fs::path cuda_cache_directory(const Environment& environment);
[[nodiscard]] std::uint64_t cuda_cache_limit(const Environment& environment,
                                             std::uint64_t unless_set = default_cuda_cache_bytes);

}  // namespace preheat
