#include "daemon/rpc/traffic.h"

#include <unistd.h>

#include "common/error.h"
#include "daemon/metrics/refusals.h"

namespace preheat::daemon::rpc {

Activity::Call::~Call() {
  const auto calls = activity_.calls_.lock();
  --calls->running;
  calls->last_end = Clock::now();
}

Clock::duration Activity::idle_time() const {
  const auto calls = calls_.lock();
  return calls->running == 0 ? Clock::now() - calls->last_end : Clock::duration::zero();
}

Traffic::Slot::Slot(Traffic& traffic, uid_t uid)
    : traffic_(traffic), uid_(uid), call_(traffic.admit(uid)) {}

Traffic::Slot::~Slot() {
  const auto counts = traffic_.counts_.lock();
  if (--counts->running_calls[uid_] == 0) counts->running_calls.erase(uid_);
}

Activity& Traffic::admit(uid_t uid) {
  const auto counts = counts_.lock();
  if (uid != 0 && uid != geteuid() && !counts->calls.allows(uid, Clock::now())) {
    ++refusals.rate;
    fail(Fault::busy, "uid {} may make {} calls a second", uid, call_rate.per_second);
  }
  if (uid != 0 && counts->running_calls[uid] >= max_calls_per_user) {
    ++refusals.calls;
    fail(Fault::busy, "uid {} has {} calls under way already", uid, max_calls_per_user);
  }
  ++counts->running_calls[uid];
  return activity_;
}

bool Traffic::allows_device_reading() {
  return counts_.lock()->device_readings.allows(/*uid=*/0, Clock::now());
}

std::unique_lock<std::mutex> Traffic::take_turn_at_history(uid_t uid) {
  if (!counts_.lock()->history_queries.allows(uid, Clock::now())) {
    ++refusals.rate;
    fail(Fault::busy, "a user may read the history {} times a second", history_rate.per_second);
  }
  return std::unique_lock(reading_history_);
}

}  // namespace preheat::daemon::rpc
