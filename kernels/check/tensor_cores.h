/// Tests and times the tensor cores of every SM, and names the SMs whose results are wrong.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <vector>

#include "common/units.h"
#include "kernels/check/measurement.h"
#include "kernels/probes/tensor_problem.h"

namespace preheat::kernels::check {

/// Every launch is verified, and throws like `measure_device`. The operands are the same in every
/// check, so that a second attempt can confirm a fault that depends on the data.
class TensorCores {
 public:
  /// Loads the kernels, and runs none.
  explicit TensorCores(backend::Device& device) : device_(device), kernels_(device.tensor()) {}

  /// Operations a second, in bursts that are too short to reach the power limit. None when the
  /// device lacks the format.
  [[nodiscard]] std::vector<double> measure(probes::Format format, int samples);

  [[nodiscard]] bool can_load() { return supports(probes::Format::fp16); }
  /// Draws as much power as it can for a few hundredths of a second, and returns the rate. Each
  /// step has new operands, and also tests one of the formats in turn.
  [[nodiscard]] double run_load_step();

  /// The fewest SMs that any format has run on.
  [[nodiscard]] std::uint32_t verified_units() const;

 private:
  [[nodiscard]] bool supports(probes::Format format) {
    return kernels_ != nullptr && kernels_->supports(format);
  }
  /// Runs for about `duration` at the format's last rate, and for one round at least.
  double run(probes::Format format, const probes::TensorProblem& problem, Seconds duration = {});

  struct FormatState {
    Seconds round_time = Seconds::max();
    std::set<std::uint32_t> units;
  };

  backend::Device& device_;
  probes::TensorKernels* kernels_;
  std::map<probes::Format, FormatState> formats_;
  int load_steps_ = 0;
};

}  // namespace preheat::kernels::check
