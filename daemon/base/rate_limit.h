/// Lets each user do something many times at once, and from then on at a steady rate.
#pragma once

#include <sys/types.h>

#include <algorithm>
#include <map>

#include "common/deadline.h"

namespace preheat::daemon {

struct Rate {
  int burst = 1;
  int per_second = 1;
};

class RateLimit {
 public:
  explicit RateLimit(Rate rate)
      : interval_(Clock::duration(std::chrono::seconds(1)) / rate.per_second),
        credit_(interval_ * rate.burst) {}

  /// A refusal costs the user nothing.
  [[nodiscard]] bool allows(uid_t uid, Clock::time_point now) {
    if (!paid_until_.contains(uid)) {
      std::erase_if(paid_until_, [&](const auto& user) { return user.second <= now; });
    }
    auto& paid_until = paid_until_[uid];
    const auto next = std::max(paid_until, now) + interval_;
    if (next > now + credit_) return false;
    paid_until = next;
    return true;
  }

 private:
  Clock::duration interval_;
  Clock::duration credit_;
  /// When each user has the whole burst again.
  std::map<uid_t, Clock::time_point> paid_until_;
};

}  // namespace preheat::daemon
