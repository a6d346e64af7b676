/// The sustained load that a GPU has to pass after it was slow, since one that overheats is fast
/// again once it has rested. It is a deep check, which can outlast Slurm's health check.
#pragma once

#include <atomic>
#include <future>
#include <mutex>

#include "daemon/health/health.h"
#include "preheat/v1/node_service.pb.h"

namespace preheat::daemon {

enum class LoadNeed {
  none,
  /// A slow GPU is remembered, which only a deep check can clear.
  to_clear_fault,
  to_resume,
};

/// `verdict` is that of a quick check which began at `began_at`. There is no load on a GPU that is
/// slow even without it, or while the hardware has another fault.
[[nodiscard]] LoadNeed load_need(const v1::Verdict& verdict,
                                 const google::protobuf::Timestamp& began_at,
                                 bool is_drained_for_slowness);

/// Thread-safe.
class LoadTest {
 public:
  explicit LoadTest(health::Health& health) : health_(health) {}
  /// Stops a load that is under way.
  ~LoadTest() { stopping_ = true; }

  /// Starts a load unless one is under way or has just passed. If it ends by the deadline, its
  /// verdict replaces the response's.
  void apply(LoadNeed need, Deadline deadline, v1::CheckSlurmNodeResponse& response);

 private:
  [[nodiscard]] v1::Verdict take_result();

  health::Health& health_;
  std::atomic<bool> stopping_ = false;
  std::mutex mutex_;
  /// A node that is in service, or that waits for an operator, rests for an hour after a failed
  /// load.
  Deadline next_unasked_load_ = Deadline::min();
  /// Until its result has been given out.
  std::future<v1::Verdict> load_;
};

}  // namespace preheat::daemon
