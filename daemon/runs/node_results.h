/// Takes this node's share of runs that others launched.
#pragma once

#include <sys/types.h>

#include <deque>

#include "common/deadline.h"
#include "common/guarded.h"
#include "daemon/runs/bench_metrics.h"
#include "daemon/state/state.h"

namespace preheat::daemon {

/// Throws Fault::bad_input unless it is small, its texts are short and printable, its numbers are
/// finite and not negative, and it could be a benchmark's result.
void validate_share(const v1::BenchResult& result);

/// Lets each user have a few shares a minute, and all users together a few more.
class ShareBudget {
 public:
  static constexpr std::size_t per_user = 20;
  static constexpr std::size_t in_all = 100;

  /// Throws Fault::busy when it is spent.
  void spend(uid_t uid, Clock::time_point now);

 private:
  std::deque<std::pair<Clock::time_point, uid_t>> recent_;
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
  Guarded<ShareBudget> budget_;
};

}  // namespace preheat::daemon
