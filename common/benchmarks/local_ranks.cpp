#include "common/benchmarks/local_ranks.h"

#include <algorithm>

#include "common/text.h"

namespace preheat {

bool is_inherited(std::string_view variable) {
  static const auto names = split(
      "PATH LD_LIBRARY_PATH CUDA_VISIBLE_DEVICES HIP_VISIBLE_DEVICES ROCR_VISIBLE_DEVICES "
      "OPAL_PREFIX ASAN_OPTIONS UBSAN_OPTIONS TSAN_OPTIONS",
      " ");
  return std::ranges::count(names, variable) > 0 || variable.starts_with("OMPI_MCA_") ||
         variable.starts_with("PMIX_MCA_") || variable.starts_with("UCX_") ||
         is_nccl_setting(variable);
}

bool is_nccl_setting(std::string_view variable) {
  return variable.starts_with("NCCL_") || variable.starts_with("RCCL_");
}

Environment inherited_environment(Environment environment) {
  std::erase_if(environment, [](const auto& variable) { return !is_inherited(variable.first); });
  environment.emplace("PATH", "/usr/local/bin:/usr/bin:/bin");
  environment["LC_ALL"] = "C";
  return environment;
}

Launch under_mpirun(Launch rank, const fs::path& mpirun, unsigned ranks, const fs::path& scratch) {
  auto& environment = rank.environment;
  environment["HOME"] = environment["TMPDIR"] = scratch;
  environment["OMPI_ALLOW_RUN_AS_ROOT"] = environment["OMPI_ALLOW_RUN_AS_ROOT_CONFIRM"] = "1";
  // The rest are defaults, which the daemon's own environment overrides. All ranks are local, so
  // there is no use for ssh, nor for probing the network's adapters.
  environment.emplace("OMPI_MCA_plm", "isolated");
  environment.emplace("OMPI_MCA_pml", "ob1");
  environment.emplace("OMPI_MCA_btl", "self,vader");
  environment.emplace("OMPI_MCA_oob_tcp_if_include", "lo");
  // Cross-memory attach needs ptrace, which containers and Yama forbid.
  environment.emplace("OMPI_MCA_btl_vader_single_copy_mechanism", "none");
  // Killed ranks cannot remove their shared memory from /dev/shm.
  environment.emplace("OMPI_MCA_btl_vader_backing_directory", scratch);
  rank.arguments.insert(rank.arguments.begin(), {mpirun, "-np", std::to_string(ranks),
                                                 "--oversubscribe", "--bind-to", "none"});
  return rank;
}

}  // namespace preheat
