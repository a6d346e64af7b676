/// Limits how often each user may do something: a token bucket for each uid.
#pragma once

#include <sys/types.h>

#include <algorithm>
#include <chrono>
#include <deque>
#include <map>

#include "common/deadline.h"

namespace preheat::daemon {

/// Each use takes one of `burst` tokens, which come back at `per_second`.
struct Rate {
  int burst = 1;
  int per_second = 1;
  /// No token comes back sooner, so no period of this length has more than `burst` uses.
  std::chrono::seconds window{};
};

class RateLimit {
 public:
  explicit RateLimit(Rate rate)
      : rate_(rate), interval_(Clock::duration(std::chrono::seconds(1)) / rate.per_second) {}

  [[nodiscard]] bool has_token(uid_t uid, Clock::time_point now) const {
    const auto user = returns_.find(uid);
    return user == returns_.end() || std::ssize(user->second) < rate_.burst ||
           user->second.front() <= now;
  }

  /// Takes a token, if there is one. A refusal costs the user nothing.
  [[nodiscard]] bool allows(uid_t uid, Clock::time_point now) {
    if (!has_token(uid, now)) return false;
    if (!returns_.contains(uid)) {
      std::erase_if(returns_, [&](const auto& user) { return user.second.back() <= now; });
    }
    auto& returns = returns_[uid];
    while (!returns.empty() && returns.front() <= now) returns.pop_front();
    const auto previous = returns.empty() ? now : returns.back();
    returns.push_back(std::max(previous + interval_, now + rate_.window));
    return true;
  }

 private:
  Rate rate_;
  Clock::duration interval_;
  /// When each token that a user has taken comes back, earliest first. Never empty.
  std::map<uid_t, std::deque<Clock::time_point>> returns_;
};

}  // namespace preheat::daemon
