#include "client/binaries/warm/task_rank.h"

#include <algorithm>

#include "common/text.h"

namespace preheat::client {

TaskRank task_rank(const Environment& environment, bool nodes_share_caches) {
  const auto number = [&](const char* name) {
    return parse_number<unsigned>(value_of(environment, name)).value_or(0);
  };
  // A batch script has SLURM_PROCID and SLURM_NTASKS too, but is the only task that runs it.
  TaskRank rank{number("SLURM_PROCID"), number("SLURM_STEP_NUM_TASKS")};
  if (rank.tasks > 0 && !nodes_share_caches) {
    const auto local_tasks = split(value_of(environment, "SLURM_GTIDS"), ",").size();
    rank = {number("SLURM_LOCALID"), static_cast<unsigned>(local_tasks)};
  }
  return rank.task < rank.tasks ? rank : TaskRank();
}

std::vector<unsigned> divide_among(unsigned tasks, std::span<const std::uint64_t> sizes) {
  std::vector<std::uint64_t> loads(std::min<std::size_t>(tasks, sizes.size()));
  std::vector<unsigned> owners;
  for (const auto size : sizes) {
    const auto lightest = std::ranges::min_element(loads);
    *lightest += size;
    owners.push_back(static_cast<unsigned>(lightest - loads.begin()));
  }
  return owners;
}

}  // namespace preheat::client
