#include "kernels/program/device_selection.h"

#include <algorithm>

#include <fmt/ranges.h>

#include "common/messages.h"
#include "kernels/backend/host_limits.h"
#include "kernels/backend/module.h"
#include "kernels/backend/threads.h"
#include "kernels/cpu/cpu_device.h"
#include "kernels/program/known_gpus.h"

namespace preheat::kernels::program {
namespace {

struct StartedDriver {
  v1::Backend backend;
  backend::Driver* driver = nullptr;
  int gpus = 0;
  Seconds time{};
};

/// Sets `started.gpus` on each rank whose driver works, even when it throws for another's.
void start_driver(StartedDriver& started, mpi::Team& team) {
  const auto name = name_of(started.backend);
  team.together([&] {
    try {
      started.time = run::time_of([&] {
        started.driver = &backend::load_driver(name);
        started.gpus = started.driver->start();
      });
    } catch (const std::exception& error) {
      fail(Fault::unavailable, "cannot use the {} back end: {}", name, error.what());
    }
  });
}

run::RankDevice open_gpu(const StartedDriver& started, mpi::Team& team,
                         run::StartupTimes& startup) {
  run::RankDevice opened{.backend = started.backend};
  startup[run::Phase::driver] = started.time;
  team.together([&] {
    const int index = team.rank(mpi::Scope::node) % started.gpus;
    startup[run::Phase::context] =
        run::time_of([&] { opened.device = started.driver->open(index); });
    startup[run::Phase::module_load] = run::time_of([&] { opened.device->load_kernels(); });
  });
  return opened;
}

run::RankDevice open_cpu(const v1::BenchRequest& request, mpi::Team& team,
                         run::StartupTimes& startup) {
  cpu::Processor processor;
  Seconds finding{};
  team.together([&] { finding = run::time_of([&] { processor = cpu::find_processor(); }); });

  // A launcher that binds ranks has given them different cores already.
  const auto own = fmt::format("{}", processor.cores);
  const auto all = team.gather(own, mpi::Scope::node);
  const auto before = all.begin() + team.rank(mpi::Scope::node);
  cpu::CoreClaim claim{.position = static_cast<int>(std::count(all.begin(), before, own)),
                       .ranks = static_cast<int>(std::ranges::count(all, own))};
  if (request.threads() > 0) claim.requested_threads = request.threads();
  if (const auto quota = backend::cpu_quota()) claim.quota = *quota / team.size(mpi::Scope::node);
  const auto plan = cpu::plan_threads(processor.cores, claim);

  run::RankDevice opened{.cpu_threads = plan.threads, .shares_cores = plan.shares_cores};
  const auto open = [&] {
    backend::require_threads(plan.threads - 1);
    opened.device = std::make_unique<cpu::CpuDevice>(processor.model, plan);
  };
  team.together([&] { startup[run::Phase::context] = finding + run::time_of(open); });
  return opened;
}

run::RankDevice open_any(const v1::BenchRequest& request, mpi::Team& team,
                         run::StartupTimes& startup) {
  std::vector<std::string> reasons;
  int gpus = 0;
  for (const auto backend : {v1::CUDA, v1::HIP}) {
    StartedDriver started{backend};
    try {
      start_driver(started, team);
    } catch (const mpi::TeamError& error) {
      reasons.emplace_back(error.what());
      gpus = std::max(gpus, started.gpus);
      continue;
    }
    return open_gpu(started, team, startup);
  }
  // The CPU's figures must not hide a GPU that does not work.
  team.together([&] {
    if (gpus == 0) gpus = known_gpus(current_environment(), "/sys");
    if (gpus == 0) return;
    fail(Fault::unavailable,
         "the node has {}, but the run can use none: {}. To measure the CPU, add --backend cpu",
         counted(gpus, "GPU"), join(reasons, "; "));
  });
  auto opened = open_cpu(request, team, startup);
  opened.is_fallback = true;
  return opened;
}

run::RankDevice open_device(const v1::BenchRequest& request, mpi::Team& team,
                            run::StartupTimes& startup) {
  if (request.backend() == v1::BACKEND_UNSPECIFIED) return open_any(request, team, startup);
  if (request.backend() == v1::CPU) return open_cpu(request, team, startup);
  StartedDriver started{request.backend()};
  start_driver(started, team);
  return open_gpu(started, team, startup);
}

}  // namespace

run::RankDevice select_device(const v1::BenchRequest& request, mpi::Team& team,
                              run::StartupTimes startup) {
  auto opened = open_device(request, team, startup);
  team.together([&] {
    startup[run::Phase::first_kernel] = run::time_of([&] {
      opened.device->launch_empty_kernel();
      opened.device->wait();
    });
    opened.facts = opened.device->facts();
  });
  opened.startup = startup;
  return opened;
}

}  // namespace preheat::kernels::program
