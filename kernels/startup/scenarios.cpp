// The start-up benchmark: one workload, started as native code and as PTX with several caches. Each
// start is a child process under a deadline.
#include <algorithm>

#include "common/benchmarks/request.h"
#include "common/benchmarks/startup.h"
#include "common/channel.h"
#include "common/digest.h"
#include "common/installation.h"
#include "common/messages.h"
#include "common/scratch_directory.h"
#include "kernels/run/context.h"
#include "kernels/run/spread.h"
#include "preheat/internal/compiler.pb.h"

namespace preheat::kernels::startup {
namespace {

using namespace std::chrono_literals;
using Scenario = v1::StartupScenario;
using Step = internal::StartupStepRequest;

struct CacheLocation {
  fs::path directory;
  std::optional<v1::Account> account;
  std::optional<std::uint64_t> cache_limit_bytes;
};

/// Throws when the child dies or times out.
internal::StartupStepResponse call_child(internal::StartupStepRequest::Step step,
                                         const CacheLocation& location) {
  Launch launch{.arguments = {sibling_program("preheat-bench"), "startup-step"},
                .environment = current_environment()};
  std::erase_if(launch.environment, [](const auto& variable) {
    return variable.first.starts_with("CUDA_CACHE_") || variable.first.ends_with("_PTX_JIT");
  });
  launch.environment["CUDA_CACHE_PATH"] = location.directory;
  if (location.cache_limit_bytes) {
    launch.environment["CUDA_CACHE_MAXSIZE"] = std::to_string(*location.cache_limit_bytes);
  }
  internal::StartupStepRequest request;
  request.set_step(step);
  request.set_directory(location.directory);
  if (location.account) *request.mutable_account() = *location.account;
  const bool only_files = step == Step::MAKE_DIRECTORY || step == Step::REMOVE_DIRECTORY;
  ChildChannel child(std::move(launch), mebibyte);
  internal::StartupStepResponse response;
  child.call(request, response, after(only_files ? 10s : 60s));
  return response;
}

internal::StartupStepResponse run_step(internal::StartupStepRequest::Step step,
                                       const CacheLocation& location) {
  auto response = call_child(step, location);
  if (!response.error().empty()) fail(Fault::unavailable, "{}", response.error());
  return response;
}

double seconds_of(const Scenario& start) {
  double total = 0;
  for (const auto& phase : start.phases()) total += phase.seconds();
  return total;
}

class Run {
 public:
  Run(v1::BenchResult& result, const run::Progress& progress)
      : result_(result), progress_(progress) {}

  void measure_local(const fs::path& scratch) {
    progress_("compiling the workload's native code");
    run_step(Step::BUILD_NATIVE, {scratch / "native"});
    measure(Scenario::NATIVE,
            [&](auto) { return start(Step::START_NATIVE, {scratch / "native"}); });
    CacheLocation cache;
    measure(Scenario::COLD_CACHE, [&](unsigned sample) {
      cache.directory = scratch / fmt::format("cache-{}", sample);
      return start(Step::START_PTX, cache);
    });
    measure(Scenario::WARM_CACHE, [&](auto) { return start(Step::START_PTX, cache); });
    measure_used(Scenario::SMALL_CACHE,
                 {.directory = scratch / "small", .cache_limit_bytes = last_.cache_bytes() / 2});
  }

  /// A cache that one start has filled.
  void measure_used(Scenario::Kind kind, const CacheLocation& location) {
    measure(kind, [&](unsigned sample) {
      if (sample == 0) start(Step::START_PTX, location);
      return start(Step::START_PTX, location);
    });
  }

 private:
  /// One start, with its phases and the entries that differ from those after the start before.
  Scenario start(internal::StartupStepRequest::Step step, const CacheLocation& location) {
    const auto before = std::exchange(last_, run_step(step, location));
    if (!last_.wrong_answer().empty()) result_.set_failure(last_.wrong_answer());
    result_.set_checksum(fmt::format("{:016x}", last_.checksum()));
    result_.mutable_rank_reports(0)->MergeFrom(last_.device());
    Scenario one;
    *one.mutable_phases() = last_.phases();
    one.set_compiled_modules(
        static_cast<std::uint32_t>(std::ranges::count_if(last_.entries(), [&](const auto& entry) {
          return std::ranges::count(before.entries(), entry) == 0;
        })));
    return one;
  }

  void measure(Scenario::Kind kind, const std::function<Scenario(unsigned)>& start_sample) {
    progress_(fmt::format("starting it as {}", describe_scenario(kind)));
    std::vector<Scenario> starts;
    std::vector<double> seconds;
    for (unsigned sample = 0; sample < result_.request().samples(); ++sample) {
      seconds.push_back(seconds_of(starts.emplace_back(start_sample(sample))));
    }
    std::ranges::sort(starts, {}, seconds_of);
    auto& scenario = *result_.add_scenarios() = starts[starts.size() / 2];
    scenario.set_kind(kind);
    *scenario.mutable_seconds() = run::spread_of(std::move(seconds));
  }

  v1::BenchResult& result_;
  const run::Progress& progress_;
  internal::StartupStepResponse last_;
};

/// A path that hangs is a finding about that path, and must not cost the other scenarios.
void measure_on_path(Run& run, v1::BenchResult& result) {
  const auto& request = result.request();
  CacheLocation location{fs::path(request.cache_path()) / (".preheat-startup-" + random_name())};
  if (request.has_cache_account()) location.account = request.cache_account();
  const auto noting_problems = [&](const std::function<void()>& work) {
    try {
      work();
      return true;
    } catch (const Error& error) {
      if (result.scenarios().empty()) result.add_scenarios()->set_kind(Scenario::CACHE_ON_PATH);
      auto& scenario = *result.mutable_scenarios(0);
      if (scenario.problem().empty()) scenario.set_problem(printable(error.what()));
      return false;
    }
  };
  std::string refusal;
  if (!noting_problems([&] { refusal = call_child(Step::MAKE_DIRECTORY, location).error(); }))
    return;
  if (!refusal.empty()) fail(Fault::bad_input, "{}: {}", request.cache_path(), refusal);
  noting_problems([&] { run.measure_used(Scenario::CACHE_ON_PATH, location); });
  noting_problems([&] { run_step(Step::REMOVE_DIRECTORY, location); });
}

v1::BenchResult measure_all(const v1::BenchRequest& request, const run::Progress& progress) {
  v1::BenchResult result;
  *result.mutable_request() = with_defaults(request, v1::CUDA);
  result.set_ranks(1);
  result.add_rank_reports()->set_host(mpi::host_name());

  const ScratchDirectory scratch(fs::temp_directory_path() / ("preheat-startup-" + random_name()));
  fs::create_directory(scratch.path() / "native");
  Run run(result, progress);
  if (!request.cache_path().empty()) measure_on_path(run, result);
  run.measure_local(scratch.path());
  *result.mutable_finished_at() = timestamp_now();
  if (!result.failure().empty()) {
    result.clear_scenarios();
    result.clear_checksum();
    return result;
  }
  result.set_verified(true);
  auto& scenarios = *result.mutable_scenarios();
  std::sort(scenarios.begin(), scenarios.end(),
            [](const auto& left, const auto& right) { return left.kind() < right.kind(); });
  *result.mutable_startup() = result.scenarios(0).phases();
  for (auto& line : advise_on_startup(result)) result.add_advice(std::move(line));
  return result;
}

}  // namespace

v1::BenchResult run_benchmark(const run::Context& context) {
  auto& team = context.team;
  v1::BenchResult result;
  team.together([&] {
    if (team.size() > 1) fail(Fault::bad_input, "startup runs as one rank, not {}", team.size());
    result = measure_all(context.request, context.progress);
  });
  return result;
}

}  // namespace preheat::kernels::startup
