/// What a reader of a report must see first, and the exit status that follows from it.
#pragma once

#include "client/fleet/faults.h"
#include "client/report/comparisons.h"
#include "common/error.h"

namespace preheat::client {

/// The most serious first.
enum class ConcernLevel {
  fault,        ///< What made `preheat check` or `preheat bench` exit with 1.
  unreachable,  ///< A node did not respond, refused, or was read only in part.
  outlier,      ///< Below the median, with no fault to explain it.
  note,
};

struct Concern {
  ConcernLevel level;
  /// "slow", "no response".
  std::string label;
  /// It names no node, so that nodes with the same text get one row.
  std::string text;
  std::vector<std::string> nodes;
  /// Within one level, the lowest comes first.
  double rank = 0;
};

/// The most serious first, and equal ones together.
[[nodiscard]] std::vector<Concern> find_concerns(const v1::Report& report,
                                                 const std::vector<Comparison>& comparisons);

/// A fault is a finding, even when other nodes did not respond. An outlier alone is none.
[[nodiscard]] ExitStatus exit_status_of(const v1::Report& report,
                                        const std::vector<Concern>& concerns);

/// "2 nodes with a fault, 1 without a response". It never calls a node good that was not checked.
[[nodiscard]] std::string sum_up(const v1::Report& report, const std::vector<Concern>& concerns);

}  // namespace preheat::client
