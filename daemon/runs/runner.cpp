#include "daemon/runs/runner.h"

#include <poll.h>
#include <unistd.h>

#include <array>

#include "common/benchmarks/definition.h"
#include "common/benchmarks/request.h"
#include "common/installation.h"
#include "common/messages.h"
#include "common/scratch_directory.h"
#include "daemon/base/children.h"
#include "daemon/base/log.h"
#include "daemon/runs/launch.h"

namespace preheat::daemon::runs {
namespace {

/// Reads until the outcome has come or the launcher has closed its output.
void follow(const Descriptor& stream, BenchOutput& output, const RunObserver& observer,
            const health::Occupancy::Lease& lease, std::chrono::milliseconds time_limit) {
  const auto deadline = after(time_limit);
  std::array<char, 16384> buffer{};
  while (!output.is_settled()) {
    if (observer.cancelled()) fail(Fault::unavailable, "the benchmark was cancelled");
    if (const auto job = lease.yielded_to()) {
      fail(Fault::busy, "the benchmark was stopped, because {} was given a GPU", *job);
    }
    if (Clock::now() >= deadline) {
      fail(Fault::unavailable, "the benchmark was stopped after {}; see timeout under [bench]",
           format_duration(time_limit));
    }
    if (!wait_until_ready(stream.get(), POLLIN, after(50ms))) continue;
    const auto count = read(stream.get(), buffer.data(), buffer.size());
    if (count <= 0) return;
    output.take({buffer.data(), static_cast<std::size_t>(count)});
  }
}

}  // namespace

Runner::Runner(const Config& config, State& state, const InventoryMonitor& inventory,
               health::Health& health, BenchMetrics& metrics)
    : config_(config), state_(state), inventory_(inventory), health_(health), metrics_(metrics) {
  for (const auto& result : state_.latest_results()) metrics_.show(result);
  // That is one result for each benchmark, but a benchmark can have several series.
  auto recent = state_.results(v1::BENCHMARK_UNSPECIFIED, 1000);
  std::ranges::reverse(recent);
  for (const auto& result : recent) metrics_.show(result);
}

unsigned Runner::default_ranks(v1::Backend backend) const {
  if (backend == v1::CPU) return 1;
  const auto gpus = inventory_.current().gpus;
  const auto nvidia = std::ranges::count(gpus, v1::NVIDIA, &v1::Gpu::vendor);
  const auto amd = std::ranges::count(gpus, v1::AMD, &v1::Gpu::vendor);
  const bool uses_amd = backend == v1::HIP || (backend != v1::CUDA && nvidia == 0);
  return std::clamp<unsigned>(static_cast<unsigned>(uses_amd ? amd : nvidia), 1,
                              config_.bench.max_ranks);
}

v1::BenchResult Runner::launch(const v1::BenchRequest& request, unsigned ranks,
                               const RunObserver& observer) const {
  const auto environment = child_environment();
  const auto mpirun = find_program(config_.bench.mpirun, environment.at("PATH"));
  if (!mpirun && ranks > 1 && definition_of(request).ranks() != RankCount::one) {
    fail(Fault::unavailable,
         "{} is not on preheatd's PATH; install Open MPI, or set mpirun under [bench]",
         config_.bench.mpirun);
  }
  const auto lease = health_.lease_for_benchmark(request.backend());
  const ScratchDirectory scratch(config_.run_dir / "mpi");
  const RankPlan plan{.mpirun = mpirun.value_or(""),
                      .program = sibling_program("preheat-bench"),
                      .ranks = ranks,
                      .cores = usable_cores(),
                      .gpus = health_.expected_gpus(),
                      .scratch = scratch.path(),
                      .tuning_directory = config_.state_dir};
  auto launch = rank_launch(request, plan, environment);
  auto pipe = make_pipe();
  launch.output = launch.errors = pipe.writer.get();
  const Process launcher(launch);
  pipe.writer = {};
  BenchOutput output(observer.progress);
  follow(pipe.reader, output, observer, *lease, config_.bench.timeout);
  return output.result(launcher.wait(after(2s)));
}

v1::BenchResult Runner::run(v1::BenchRequest request, unsigned ranks, const RunObserver& observer) {
  request.DiscardUnknownFields();
  validate(request);
  const auto name = name_of(request.benchmark());
  if (definition_of(request).ranks() == RankCount::one && ranks > 1) {
    fail(Fault::bad_input, "{} runs as one rank, not {}", name, ranks);
  }
  if (ranks > config_.bench.max_ranks) {
    fail(Fault::bad_input, "ranks: {} is too large; the maximum is {} (max_ranks under [bench])",
         ranks, config_.bench.max_ranks);
  }
  // Waits briefly, because a cancelled run takes a moment to clean up.
  std::unique_lock turn(running_, std::defer_lock);
  for (const auto deadline = after(1s); !turn.try_lock(); std::this_thread::sleep_for(20ms)) {
    if (Clock::now() >= deadline) fail(Fault::busy, "another benchmark is running on this node");
  }
  try {
    auto result = launch(request, ranks > 0 ? ranks : default_ranks(request.backend()), observer);
    if (!result.has_finished_at()) *result.mutable_finished_at() = timestamp_now();
    if (!result.verified()) log_warning("{} gave a wrong answer: {}", name, result.failure());
    if (!state_.add_result(result)) observer.progress("the result could not be stored");
    metrics_.show(result);
    metrics_.count_run(request.benchmark(), result.verified() ? "verified" : "wrong_answer");
    return result;
  } catch (const Error& error) {
    const bool refused = error.fault() == Fault::bad_input || error.fault() == Fault::busy;
    log_warning("{}: {}", name, error.what());
    metrics_.count_run(request.benchmark(), observer.cancelled() ? "cancelled"
                                            : refused            ? "refused"
                                                                 : "failed");
    throw;
  }
}

}  // namespace preheat::daemon::runs
