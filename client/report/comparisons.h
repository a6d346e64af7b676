/// Compares each node's and each GPU's rates with the median of the same kind.
#pragma once

#include <span>

#include "client/report/results.h"
#include "common/checks/quantities.h"

namespace preheat::client {

/// Below this fraction of the median, a rate is an outlier. `preheat history` uses the same limit.
constexpr double outlier_limit = 0.9;

/// Null for a check's figure that varies too much to be held to that limit.
[[nodiscard]] const checks::QuantitySpec* comparable_quantity(const v1::Figure& figure);

struct Comparison {
  struct Reading {
    std::string node;
    /// "GPU 3". Empty when the rate is the whole node's.
    std::string device;
    double rate = 0;
    google::protobuf::Timestamp measured_at;
  };

  Kind kind;
  std::string unit;
  /// The slowest first.
  std::vector<Reading> readings;
  double median = 0;

  [[nodiscard]] std::span<const Reading> outliers() const;
  /// Of the median. An outlier's is never rounded up to the limit.
  [[nodiscard]] double percent_of(const Reading& reading) const;
};

/// One for each kind of benchmark result and of a check's figure. The one with the worst outlier
/// comes first, and those without follow, the largest first.
[[nodiscard]] std::vector<Comparison> compare(const v1::Report& report);

}  // namespace preheat::client
