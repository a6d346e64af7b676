/// std::condition_variable, but always on the monotonic clock. Built for a glibc before 2.30, the
/// standard one sleeps through a step back of the wall clock, and spins on Deadline::max().
#pragma once

#include <pthread.h>

#include <mutex>

#include "common/deadline.h"

namespace preheat {

class ConditionVariable {
 public:
  ConditionVariable() {
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&condition_, &attributes);
    pthread_condattr_destroy(&attributes);
  }
  ConditionVariable(const ConditionVariable&) = delete;
  ConditionVariable& operator=(const ConditionVariable&) = delete;
  ~ConditionVariable() { pthread_cond_destroy(&condition_); }

  void notify_all() { pthread_cond_broadcast(&condition_); }

  /// It may also return early for no reason.
  void wait_until(std::unique_lock<std::mutex>& lock, Deadline deadline) {
    const auto nanoseconds = std::chrono::nanoseconds(deadline.time_since_epoch()).count();
    const timespec time{nanoseconds / std::nano::den, nanoseconds % std::nano::den};
    pthread_cond_timedwait(&condition_, lock.mutex()->native_handle(), &time);
  }

  /// False when the deadline came first.
  template <typename Predicate>
  bool wait_until(std::unique_lock<std::mutex>& lock, Deadline deadline, const Predicate& holds) {
    while (!holds() && Clock::now() < deadline) wait_until(lock, deadline);
    return holds();
  }

 private:
  pthread_cond_t condition_{};
};

}  // namespace preheat
