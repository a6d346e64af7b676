/// What a reader of a report must see first, and the exit status that follows from it.
#pragma once

#include "client/report/comparisons.h"
#include "common/error.h"

namespace preheat::client {

/// The gravest first.
enum class Gravity {
  fault,    ///< What made `preheat check` or `preheat bench` exit with 1.
  silence,  ///< A node did not answer, or not in full.
  outlier,  ///< Below the median, with no fault to explain it.
  note,
};

struct Concern {
  Gravity gravity;
  /// "slow", "no answer".
  std::string label;
  /// It does not name its nodes, so that many can share it.
  std::string text;
  std::vector<std::string> nodes;
  /// Within one gravity, the lowest comes first.
  double rank = 0;
};

[[nodiscard]] bool is_fault(v1::Outcome outcome);

/// The gravest first, and equal ones together.
[[nodiscard]] std::vector<Concern> find_concerns(const v1::Report& report,
                                                 const std::vector<Comparison>& comparisons);

/// A fault is a finding, even when other nodes did not answer. An outlier alone is none.
[[nodiscard]] ExitStatus exit_status_of(const v1::Report& report,
                                        const std::vector<Concern>& concerns);

/// "2 nodes have faults, 1 did not answer". It never calls a node good that was not checked.
[[nodiscard]] std::string sum_up(const v1::Report& report, const std::vector<Concern>& concerns);

}  // namespace preheat::client
