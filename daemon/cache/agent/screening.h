/// Reads a tool's files for what must not pass to another job: a rank's marks, and a job's path.
#pragma once

#include <string>
#include <string_view>

#include "daemon/cache/agent/local_cache.h"

namespace preheat::daemon::cache {

/// Why the file is bound to a rank, or nothing. `inside` is its path below the tool's directory.
[[nodiscard]] std::string screen_file(const RankRules& rules, std::string_view inside,
                                      const Descriptor& file);

/// Gives the ledger the verdict on an entry of a tool with rank rules, unless it has it.
void screen_entry(LocalCache& cache, const std::string& key);

/// Where the entry's files name a job's view, which ends with that job, makes them name the lasting
/// directory instead.
void forget_view_paths(LocalCache& cache, const std::string& key);

}  // namespace preheat::daemon::cache
