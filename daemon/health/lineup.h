/// Which GPUs a node has, which it lacks, and which of them a name stands for.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "daemon/config/check_config.h"
#include "preheat/v1/health.pb.h"
#include "preheat/v1/inventory.pb.h"

namespace preheat::daemon {

/// A device to judge. The CPU is one without a UUID.
struct Subject {
  std::string name;
  v1::Gpu gpu;
  bool is_present = true;
  /// Its place in its vendor's list, for a runtime that cannot select it by UUID.
  int vendor_index = 0;

  [[nodiscard]] bool is_cpu() const { return gpu.uuid().empty(); }
  [[nodiscard]] bool is_part() const { return !gpu.parent_uuid().empty(); }
  [[nodiscard]] std::string key() const { return is_cpu() ? "cpu" : gpu.uuid(); }
  /// Devices of one kind should be equally fast.
  [[nodiscard]] std::string kind() const;
  /// The reason starts with the device's name and address, and goes on with `predicate`.
  [[nodiscard]] v1::Finding finding(v1::Outcome outcome, std::string_view predicate = {},
                                    v1::Blame blame = v1::BLAME_UNSPECIFIED) const;
};

[[nodiscard]] Subject cpu_subject(const v1::Cpu& cpu);

/// All that is known of how many GPUs there are, and should be.
struct Census {
  std::vector<v1::Gpu> present;
  v1::UnlistedGpus unlisted;
  /// From earlier checks.
  std::vector<v1::Gpu> roster;
  std::uint32_t gres_count = 0;
};

struct Lineup {
  /// In the order of the device files, which is Slurm's. A GPU that is gone keeps its place.
  std::vector<Subject> gpus;
  /// A MISSING finding for each GPU that is gone, and one for those that cannot be named.
  std::vector<v1::Finding> absences;
  /// Why Slurm's indices may not be places in `gpus`. Empty when they are.
  std::string doubt;
};

[[nodiscard]] Lineup line_up(const Census& census, const CheckConfig& config);

/// The list in an assignment that is to be trusted most, in pieces. Empty when it has no GPU.
[[nodiscard]] std::vector<std::string> gpu_names(const v1::GpuAssignment& assignment);

/// Whose indices a name has: Slurm's count its GRES, an operator's are those of the findings.
enum class Naming { slurm, operator_given };

/// Takes indices, ranges, UUIDs or their unique beginnings, and device files. Each GPU comes once.
/// Throws Fault::bad_input rather than guess, for a guess could be another job's GPU.
[[nodiscard]] std::vector<Subject> select_gpus(std::span<const std::string> names, Naming naming,
                                               const Lineup& lineup, const CheckConfig& config);

}  // namespace preheat::daemon
