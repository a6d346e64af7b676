/// Counts calls, and holds the limits that span all connections of a listener.
#pragma once

#include <sys/types.h>

#include <map>
#include <mutex>

#include "common/deadline.h"
#include "common/guarded.h"
#include "daemon/base/rate_limit.h"

namespace preheat::daemon::rpc {

/// Whether calls are under way. Thread-safe.
class Activity {
 public:
  /// Lasts as long as a call.
  class Call {
   public:
    explicit Call(Activity& activity) : activity_(activity) { ++activity_.calls_.lock()->running; }
    Call(const Call&) = delete;
    Call& operator=(const Call&) = delete;
    ~Call();

   private:
    Activity& activity_;
  };

  /// How long ago the last call ended. Zero during one.
  [[nodiscard]] Clock::duration idle_time() const;

 private:
  struct Calls {
    int running = 0;
    Clock::time_point last_end = Clock::now();
  };
  Guarded<Calls> calls_;
};

/// Thread-safe. A refusal throws Fault::busy.
class Traffic {
 public:
  /// Each call holds a thread. A user's further calls are refused at once; root has no limit.
  static constexpr int max_calls_per_user = 128;
  /// A call may start a cache agent, or write to the database, and a prolog needs both.
  static constexpr Rate call_rate{.burst = 1000, .per_second = 100};
  static constexpr Rate history_rate{.burst = 20, .per_second = 2};

  /// One of a user's concurrent calls.
  class Slot {
   public:
    Slot(Traffic& traffic, uid_t uid);
    Slot(const Slot&) = delete;
    Slot& operator=(const Slot&) = delete;
    ~Slot();

   private:
    Traffic& traffic_;
    uid_t uid_;
    Activity::Call call_;
  };

  /// A reading starts two helpers, so those who ask here get one a second between them.
  [[nodiscard]] bool allows_device_reading();
  /// A long list holds the database for a while, so a prolog should wait behind one at most.
  [[nodiscard]] std::unique_lock<std::mutex> take_turn_at_history(uid_t uid);

  /// How long ago the last call ended. Zero during one.
  [[nodiscard]] Clock::duration idle_time() const { return activity_.idle_time(); }

 private:
  struct Counts {
    std::map<uid_t, int> running_calls;
    RateLimit calls{call_rate};
    RateLimit history_queries{history_rate};
    RateLimit device_readings{{.burst = 1, .per_second = 1}};
  };

  /// Counts a call of this user, or refuses it.
  [[nodiscard]] Activity& admit(uid_t uid);

  Guarded<Counts> counts_;
  Activity activity_;
  std::mutex reading_history_;
};

}  // namespace preheat::daemon::rpc
