/// Reads what preheat-bench and its launcher print.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/process.h"
#include "common/units.h"
#include "preheat/v1/bench.pb.h"

namespace preheat {

/// Events come one a line, mixed with the output of MPI and the drivers.
class BenchOutput {
 public:
  using Progress = std::function<void(const std::string&)>;

  /// A longer line is dropped.
  explicit BenchOutput(Progress progress, std::size_t longest_line = 4 * mebibyte)
      : progress_(std::move(progress)), longest_line_(longest_line) {}

  void take(std::string_view bytes);
  /// Whether a result or an error has come.
  [[nodiscard]] bool is_settled() const { return outcome_.has_value(); }
  /// Throws the reported error, or else one that quotes the start of the launcher's output.
  [[nodiscard]] v1::BenchResult result(const std::optional<Ending>& ending) const;

 private:
  void take_line(std::string_view line);

  Progress progress_;
  std::size_t longest_line_;
  std::string unfinished_line_;
  std::string other_output_;
  std::optional<v1::BenchEvent> outcome_;
  v1::RankHosts ranks_;
  std::vector<v1::Stall> stalls_;
};

}  // namespace preheat
