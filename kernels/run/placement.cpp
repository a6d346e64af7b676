#include "kernels/run/placement.h"

#include <algorithm>

#include <fmt/ranges.h>

#include "common/messages.h"
#include "kernels/backend/cpu/cpu_device.h"
#include "kernels/backend/cpu/host_limits.h"
#include "kernels/backend/module.h"

namespace preheat::kernels {
namespace {

struct StartedDriver {
  v1::Backend backend;
  Driver* driver = nullptr;
  int gpus = 0;
  Seconds time{};
};

StartedDriver start_driver(v1::Backend backend, Team& team) {
  StartedDriver started{backend};
  team.together([&] {
    try {
      started.time = time_of([&] {
        started.driver = &load_driver(name_of(backend));
        started.gpus = started.driver->start();
      });
    } catch (const std::exception& error) {
      fail(Fault::unavailable, "cannot use the {} back end: {}", name_of(backend), error.what());
    }
  });
  return started;
}

Placement place_on_gpu(const StartedDriver& started, Team& team, StartupTimes& startup) {
  Placement placement{.backend = started.backend};
  startup[Phase::driver] = started.time;
  team.together([&] {
    const int index = team.rank(Scope::node) % started.gpus;
    startup[Phase::context] = time_of([&] { placement.device = started.driver->open(index); });
    startup[Phase::module_load] = time_of([&] { placement.device->load_kernels(); });
  });
  return placement;
}

Placement place_on_cpu(const v1::BenchRequest& request, Team& team, StartupTimes& startup) {
  Processor processor;
  Seconds finding{};
  team.together([&] { finding = time_of([&] { processor = find_processor(); }); });

  // A launcher that binds ranks has given them different cores already.
  const auto own = fmt::format("{}", processor.cores);
  const auto all = team.gather(own, Scope::node);
  const auto before = all.begin() + team.rank(Scope::node);
  CoreClaim claim{.position = static_cast<int>(std::count(all.begin(), before, own)),
                  .sharers = static_cast<int>(std::ranges::count(all, own))};
  if (request.threads() > 0) claim.requested_threads = request.threads();
  if (const auto quota = cpu_quota()) claim.quota = *quota / team.size(Scope::node);
  const auto plan = plan_threads(processor.cores, claim);

  Placement placement{.cpu_threads = plan.threads};
  const auto open = [&] { placement.device = std::make_unique<CpuDevice>(processor.model, plan); };
  team.together([&] { startup[Phase::context] = finding + time_of(open); });
  return placement;
}

Placement place_on_any(const v1::BenchRequest& request, Team& team, StartupTimes& startup) {
  std::vector<std::string> reasons;
  for (const auto backend : {v1::CUDA, v1::HIP}) {
    std::optional<StartedDriver> started;
    try {
      started = start_driver(backend, team);
    } catch (const TeamError& error) {
      reasons.emplace_back(error.what());
    }
    // A GPU that is there but fails is an error; the CPU's figures must not hide it.
    if (started) return place_on_gpu(*started, team, startup);
  }
  auto placement = place_on_cpu(request, team, startup);
  placement.fallback_reason = join(reasons, "; ");
  return placement;
}

Placement open_device(const v1::BenchRequest& request, Team& team, StartupTimes& startup) {
  switch (request.backend()) {
    case v1::BACKEND_UNSPECIFIED: return place_on_any(request, team, startup);
    case v1::CPU: return place_on_cpu(request, team, startup);
    default: return place_on_gpu(start_driver(request.backend(), team), team, startup);
  }
}

}  // namespace

Placement place_rank(const v1::BenchRequest& request, Team& team, StartupTimes& startup) {
  auto placement = open_device(request, team, startup);
  team.together([&] {
    startup[Phase::first_kernel] = time_of([&] {
      placement.device->launch_empty_kernel();
      placement.device->wait();
    });
    placement.facts = placement.device->facts();
  });
  return placement;
}

}  // namespace preheat::kernels
