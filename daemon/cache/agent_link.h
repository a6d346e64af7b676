/// The daemon's connection to one cache agent.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <thread>

#include "common/channel.h"
#include "common/condition_variable.h"
#include "preheat/internal/agent.pb.h"

namespace preheat::daemon::cache {

/// Destroying it kills the agent, and must not happen while `listener` waits for the destroyer.
class AgentLink {
 public:
  /// Sees every message first, on the link's own thread, and may clean it.
  using Listener = std::function<void(internal::AgentReply&)>;

  AgentLink(const internal::AgentSetup& setup, Listener listener);
  AgentLink(const AgentLink&) = delete;
  AgentLink& operator=(const AgentLink&) = delete;
  ~AgentLink();

  /// Throws when the agent reports an error or is gone, the deadline passes, or `give_up` says so.
  internal::AgentReply call(internal::AgentRequest request, Deadline deadline,
                            const std::function<bool()>& give_up = {});
  /// Sends without waiting for the reply, which only the listener sees.
  void tell(const internal::AgentRequest& request);
  /// Asks the agent to save its ledger and exit.
  void dismiss() { child_.channel().finish_sending(); }
  [[nodiscard]] bool is_gone() const { return gone_; }

 private:
  void listen(const Listener& listener);

  ChildChannel child_;
  std::mutex sending_;
  std::mutex mutex_;
  ConditionVariable replied_;
  std::uint64_t last_id_ = 0;
  std::map<std::uint64_t, std::optional<internal::AgentReply>> awaited_;
  std::atomic<bool> gone_ = false;
  std::thread thread_;
};

}  // namespace preheat::daemon::cache
