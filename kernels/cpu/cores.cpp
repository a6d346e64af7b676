#include "kernels/cpu/cores.h"

#include <hwloc.h>
#include <sched.h>

#include <algorithm>
#include <memory>

#include "common/error.h"
#include "common/text.h"

namespace preheat::kernels::cpu {

Processor find_processor() {
  hwloc_topology_t topology = nullptr;
  if (hwloc_topology_init(&topology) != 0) fail_errno("cannot start hwloc");
  const std::unique_ptr<hwloc_topology, decltype(&hwloc_topology_destroy)> owner(
      topology, hwloc_topology_destroy);
  hwloc_topology_set_flags(
      topology, HWLOC_TOPOLOGY_FLAG_IS_THISSYSTEM | HWLOC_TOPOLOGY_FLAG_RESTRICT_TO_CPUBINDING);
  if (hwloc_topology_load(topology) != 0) fail_errno("cannot read the CPU's topology");

  auto* package = hwloc_get_obj_by_type(topology, HWLOC_OBJ_PACKAGE, 0);
  const char* model =
      package == nullptr ? nullptr : hwloc_obj_get_info_by_name(package, "CPUModel");
  Processor processor{.model = model == nullptr ? "CPU" : printable(trim(model))};
  const int depth = hwloc_get_type_or_below_depth(topology, HWLOC_OBJ_CORE);
  for (auto* core = hwloc_get_obj_by_depth(topology, depth, 0); core != nullptr;
       core = core->next_cousin) {
    auto& numbers = processor.cores.emplace_back();
    for (int number = hwloc_bitmap_first(core->cpuset); number >= 0;
         number = hwloc_bitmap_next(core->cpuset, number)) {
      numbers.push_back(number);
    }
  }
  return processor;
}

ThreadPlan plan_threads(std::span<const Core> cores, const CoreClaim& claim) {
  // Ranks have equal work, so a core that is left over would speed nothing up.
  const int own_cores = static_cast<int>(cores.size()) / claim.ranks;
  const int fitting = std::max(1, std::min(own_cores, claim.quota.value_or(own_cores)));
  ThreadPlan plan{.threads = claim.requested_threads.value_or(fitting)};
  plan.shares_cores =
      claim.ranks > 1 && plan.threads > std::min(own_cores, claim.quota.value_or(own_cores));
  if (plan.threads == own_cores) {
    const auto own = cores.subspan(claim.position * cores.size() / claim.ranks, own_cores);
    plan.cores.assign(own.begin(), own.end());
  }
  return plan;
}

void bind_this_thread(const Core& core) {
  cpu_set_t set;
  CPU_ZERO(&set);
  for (const int number : core) CPU_SET(number, &set);
  // A thread that could not be bound still computes the right answer.
  sched_setaffinity(0, sizeof set, &set);
}

}  // namespace preheat::kernels::cpu
