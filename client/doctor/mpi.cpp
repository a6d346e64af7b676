#include "client/doctor/mpi.h"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "client/doctor/daemon.h"
#include "client/doctor/slurm.h"
#include "common/benchmarks/bench_output.h"
#include "common/benchmarks/local_ranks.h"
#include "common/digest.h"
#include "common/installation.h"
#include "common/messages.h"
#include "common/scratch_directory.h"

namespace preheat::client::doctor {
namespace {

constexpr Topic mpi{"mpi"};
constexpr Topic srun{"srun"};
constexpr std::string_view name_mpirun = "install Open MPI, or name its mpirun under [bench]";

/// The daemon's environment if we may read it. The caller's may have an MPI module loaded.
Environment environment_for_ranks(const NodeFacts& known) {
  const auto& daemons = known.daemon().environment();
  auto environment = inherited_environment(
      daemons.empty() ? current_environment() : Environment(daemons.begin(), daemons.end()));
  // So that a GPU-aware MPI finds no GPU to open.
  for (const char* name : {"HWLOC_PLUGINS_PATH", "CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"}) {
    environment[name] = "";
  }
  return environment;
}

/// Passes all the program's output to `take`. Returns nothing if it times out.
std::optional<Ending> run(Launch launch, Deadline deadline,
                          const std::function<void(std::string_view)>& take) {
  auto pipe = make_pipe();
  launch.output = launch.errors = pipe.writer.get();
  const Process child(launch);
  pipe.writer = {};
  std::array<char, 16384> buffer{};
  while (Clock::now() < deadline && wait_until_ready(pipe.reader.get(), POLLIN, deadline)) {
    const auto count = read(pipe.reader.get(), buffer.data(), buffer.size());
    if (count <= 0) break;
    take({buffer.data(), static_cast<std::size_t>(count)});
  }
  return child.wait(deadline);
}

std::string small_sum() {
  v1::BenchRequest request;
  request.set_benchmark(v1::REDUCE);
  request.set_backend(v1::CPU);
  request.set_elements(4096);
  request.set_samples(1);
  request.set_threads(1);
  return std::string(trim(to_json(request, JsonLayout::one_line)));
}

}  // namespace

Finding judge_ranks(const std::string& mpirun, const v1::BenchResult& result) {
  if (result.ranks() != 2) {
    return mpi.fault(fmt::format("the ranks that {} starts do not find each other", mpirun),
                     name_mpirun);
  }
  if (!result.verified()) {
    return mpi.fault("two ranks got a wrong sum: " + result.failure(),
                     "check whether the node computes correctly without MPI: preheat check");
  }
  return mpi.ok(fmt::format("{} started two ranks on the CPU, and their sum is right", mpirun));
}

Findings diagnose_mpi(NodeFacts& known) {
  if (is_only_a_client(known)) return {mpi.skipped("no ranks run here")};
  const ScratchDirectory scratch("/tmp/preheat-doctor-" + random_name());
  const auto environment = environment_for_ranks(known);
  const auto& name = known.config().mpirun();
  const auto mpirun = find_program(name, environment.at("PATH"));
  if (!mpirun) {
    const auto detail = fmt::format("{} is not in {}", name, environment.at("PATH"));
    // The daemon's PATH may have it.
    const bool is_certain = !known.daemon().listens() || !known.daemon().environment().empty();
    return {is_certain ? mpi.fault(detail, name_mpirun)
                       : mpi.could_not_tell(detail, "run preheat doctor as root")};
  }
  BenchOutput output([](const std::string&) {});
  try {
    const Launch rank{.arguments = {sibling_program("preheat-bench"), "serve", small_sum()},
                      .environment = environment};
    const auto ending = run(under_mpirun(rank, *mpirun, 2, scratch.path()), deadline_of(known),
                            [&](auto bytes) { output.take(bytes); });
    if (!ending && !output.is_settled()) {
      return {mpi.could_not_tell(fmt::format("{} did not finish in time", mpirun->string()),
                                 "if the node is busy, give a longer --timeout")};
    }
    return {judge_ranks(*mpirun, output.result(ending))};
  } catch (const Error& error) {
    return {mpi.fault(fmt::format("under {}: {}", mpirun->string(), error.what()), name_mpirun)};
  }
}

Finding judge_mpi_plugins(std::string_view listing) {
  const auto words = split(listing, " \t\n");
  if (std::ranges::count(words, "pmix") > 0) return srun.ok("it has PMIx, for runs across nodes");
  if (std::ranges::count(words, "none") == 0) {
    return srun.could_not_tell(fmt::format("srun --mpi=list says: {}", printable(listing, 300)));
  }
  return srun.fault("srun has no PMIx plug-in, which preheat bench -w needs",
                    "install Slurm's PMIx plug-in and libpmix, or give --launcher mpirun");
}

Findings diagnose_srun(NodeFacts& known) {
  if (!known.slurm().has_options()) return {without_options(known, srun)};
  const auto program = find_program("srun", slurm_search_path());
  if (!program) return {srun.skipped("it is not on the PATH, so preheat bench -w uses mpirun")};
  std::string listing;
  // Older releases list on stderr.
  const auto ending =
      run({.arguments = {*program, "--mpi=list"}, .environment = current_environment()},
          deadline_of(known), [&](auto bytes) { listing += bytes; });
  return {ending ? judge_mpi_plugins(listing) : srun.could_not_tell("srun timed out")};
}

}  // namespace preheat::client::doctor
