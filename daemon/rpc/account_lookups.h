/// Looks up the accounts of callers on the network.
#pragma once

#include <functional>
#include <future>
#include <map>
#include <optional>
#include <string>

#include "common/deadline.h"
#include "common/guarded.h"
#include "daemon/rpc/caller.h"

namespace preheat::daemon::rpc {

/// Bounds the processes and threads that a flood of calls or a hung directory server can take. A
/// user's concurrent calls share one look-up, and no user waits for another's. Thread-safe.
class AccountLookups {
 public:
  /// Each waiting call holds one of the server's threads. Further calls are refused at once.
  static constexpr int max_waiting_calls = 64;
  static constexpr int max_waiting_calls_per_user = 32;
  /// How long a user's further calls get the same result without a new look-up.
  static constexpr std::chrono::seconds success_lifetime{1};
  static constexpr std::chrono::seconds failure_lifetime{5};

  /// Nothing for an unknown user.
  using Account = std::optional<Credentials>;
  /// Must return or throw by a deadline of its own.
  using LookUp = std::function<Account(const std::string&)>;
  using Now = std::function<Clock::time_point()>;

  explicit AccountLookups(LookUp look_up, Now now = Clock::now)
      : look_up_(std::move(look_up)), now_(std::move(now)) {}

  /// `user` is a name or a uid. Throws Fault::unavailable if the look-up fails, and Fault::busy if
  /// too many calls are waiting.
  [[nodiscard]] Account find(const std::string& user);

 private:
  struct Result {
    Account account;
    std::optional<std::string> error;
  };
  struct Lookup {
    std::shared_future<Result> result;
    /// The maximum while the look-up runs.
    Deadline expires_at = Deadline::max();
    /// 0 once it has ended.
    int waiting_calls = 0;
  };

  /// The user's current look-up, or a new one. The first thread that waits for it runs it.
  [[nodiscard]] std::shared_future<Result> join(const std::string& user);
  [[nodiscard]] Result run(const std::string& user);

  LookUp look_up_;
  Now now_;
  Guarded<std::map<std::string, Lookup>> lookups_;
};

}  // namespace preheat::daemon::rpc
