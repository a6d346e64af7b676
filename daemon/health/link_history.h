/// Judges an NVLink or a network port against its own past and its siblings. These are pure
/// functions.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "preheat/internal/check.pb.h"
#include "preheat/v1/health_records.pb.h"

namespace preheat::daemon::health {

/// Adds a reading to the link's record, and returns that. Null for a link that has never been up.
const v1::LinkRecord* record_link(v1::LinkRecords& records, const std::string& key,
                                  const internal::LinkState& link, std::int64_t unix_seconds);

/// Makes the link's present state its normal one, after the caller has removed its record.
void accept_link(v1::LinkRecords& records, const std::string& key, const internal::LinkState& link);

/// The median rate of the other links in `all` that are up and of its kind. 0 when there are none.
[[nodiscard]] double siblings_rate(const internal::LinkState& link,
                                   std::span<const internal::LinkState> all);

struct LinkProblem {
  /// Such as "is down".
  std::string text;
  /// It is over once the errors have stopped for an hour.
  bool may_pass = false;
};

[[nodiscard]] std::optional<LinkProblem> link_problem(const internal::LinkState& link,
                                                      const v1::LinkRecord& record, double siblings,
                                                      std::int64_t unix_seconds);

}  // namespace preheat::daemon::health
