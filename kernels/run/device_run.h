/// The steps that all benchmarks on a GPU or CPU have in common.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "kernels/run/context.h"
#include "kernels/run/workload.h"

namespace preheat::kernels::run {

/// Every rank makes the same calls.
class DeviceRun {
 public:
  /// Opens the rank's device, and fills in the request's defaults.
  explicit DeviceRun(const Context& context);

  [[nodiscard]] const v1::BenchRequest& request() const { return result_.request(); }
  [[nodiscard]] backend::Device& device() const { return *opened_.device; }
  [[nodiscard]] const Allowance& allowance() const { return allowance_; }

  /// Throws Fault::bad_input unless the needs of all ranks on the node fit together.
  void require_fit(const MemoryNeed& need) const;

  /// `fill_in` measures, and completes the result. If it throws WrongAnswer, the result says so.
  [[nodiscard]] v1::BenchResult measure(const std::function<void(v1::BenchResult&)>& fill_in) const;

 private:
  void divide_memory();

  const Context& context_;
  RankDevice opened_;
  v1::BenchResult result_;
  std::vector<std::string> gpu_uuids_;  ///< By rank on the node.
  FreeMemory free_;
  Allowance allowance_;
};

using MakeWorkload = std::unique_ptr<Workload> (*)(const v1::BenchRequest&, const Allowance&,
                                                   mpi::Team&, backend::Device&);

/// The complete run of a benchmark that is a Workload.
[[nodiscard]] v1::BenchResult run_workload(const Context& context, MakeWorkload in_fp32,
                                           MakeWorkload in_fp64);

}  // namespace preheat::kernels::run
