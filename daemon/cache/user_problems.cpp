#include "daemon/cache/user_problems.h"

#include <map>

#include <fmt/core.h>

#include "common/text.h"
#include "common/units.h"
#include "daemon/cache/model/footprint.h"

namespace preheat::daemon::cache {

std::vector<std::string> user_problems(const v1::CacheUsage& usage, const v1::Footprint& allowance,
                                       bool has_jobs) {
  std::vector<std::string> problems;
  if (has_jobs && exceeds(usage.used(), allowance)) {
    const auto amount = [&](const v1::Footprint& size) {
      return usage.used().bytes() > allowance.bytes() ? format_bytes(size.bytes())
                                                      : counted(size.inodes(), "file");
    };
    problems.push_back(fmt::format(
        "new jobs run unmanaged: the caches hold {}, over the limit of {}, and running jobs may "
        "still need all of it; see cache.evict_unused_after",
        amount(usage.used()), amount(allowance)));
  }
  const auto& tools = usage.tool_problems();
  for (const auto& [tool, problem] : std::map(tools.begin(), tools.end())) {
    problems.push_back(fmt::format("{} starts cold: {}", tool, problem));
  }
  if (!usage.store_problem().empty()) {
    problems.push_back("cannot use the shared store: " + usage.store_problem());
  }
  if (has_jobs && usage.entries_waiting_for_idle() > 0) {
    problems.push_back(fmt::format("{} in the shared store cannot arrive while a job runs here",
                                   counted(usage.entries_waiting_for_idle(), "entry", "entries")));
  }
  if (usage.entries_without_room() > 0) {
    problems.push_back(fmt::format("{} in the shared store did not fit under the local limit",
                                   counted(usage.entries_without_room(), "entry", "entries")));
  }
  return problems;
}

}  // namespace preheat::daemon::cache
