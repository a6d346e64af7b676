/// Records this node's results of runs that the daemon did not launch.
#pragma once

#include <sys/types.h>

#include <chrono>

#include "common/deadline.h"
#include "common/guarded.h"
#include "daemon/base/rate_limit.h"
#include "daemon/runs/bench_metrics.h"
#include "daemon/state/state.h"

namespace preheat::daemon::runs {

/// Throws Fault::bad_input unless it is small, its texts are short and printable, its numbers are
/// finite and not negative, and it could be a benchmark's result.
void validate_node_result(const v1::BenchResult& result);

/// How many results ordinary users may record.
class UserResultLimits {
 public:
  static constexpr int per_user = 20;
  static constexpr int all_users = 100;

  /// Throws Fault::busy when either limit is reached. A refusal counts against neither.
  void admit(uid_t uid, Clock::time_point now);

 private:
  static constexpr Rate a_minute(int count) {
    return {.burst = count, .per_second = count, .window = std::chrono::minutes(1)};
  }

  RateLimit each_{a_minute(per_user)};
  RateLimit all_{a_minute(all_users)};
};

/// A user can send any figures. Those are stored and shown apart from the operators', and nothing
/// that judges the node reads a benchmark's result.
class NodeResults {
 public:
  NodeResults(State& state, BenchMetrics& metrics);

  void record(v1::BenchResult result, uid_t uid, bool is_operator);

 private:
  State& state_;
  BenchMetrics& metrics_;
  Guarded<UserResultLimits> limits_;
};

}  // namespace preheat::daemon::runs
