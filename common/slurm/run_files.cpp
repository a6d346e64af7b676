#include "common/slurm/run_files.h"

#include "common/run_directory.h"

namespace preheat {

std::optional<internal::SlurmSetup> read_slurm_setup(const fs::path& run_directory) {
  if (!why_directory_is_unsafe(run_directory).empty()) return std::nullopt;
  internal::SlurmSetup setup;
  const auto bytes = try_read_file(slurm_setup_file(run_directory));
  if (!bytes || !setup.ParseFromString(*bytes)) return std::nullopt;
  return setup;
}

}  // namespace preheat
