/// Looks after one user's caches, as that user: watches, counts, evicts, restores and publishes.
#pragma once

#include <atomic>
#include <functional>
#include <future>
#include <optional>

#include "daemon/base/worker.h"
#include "daemon/cache/agent/agent_state.h"
#include "daemon/cache/agent/sharing.h"

namespace preheat::daemon {

/// It lives until its process ends.
class Keeper {
 public:
  /// Called from any thread.
  using Send = std::function<void(const internal::AgentReply&)>;

  /// Returns at once; the caches are scanned in the background.
  Keeper(internal::AgentSetup setup, Send send);

  /// May wait, and is called from a thread for each request.
  void handle(const internal::AgentRequest& request);
  void save();

 private:
  void load();
  [[noreturn]] void watch();
  Deadline report_news();
  Deadline look_for_gpu_use();

  void answer(const internal::AgentRequest& request, internal::AgentReply& reply);
  void prepare_job(const internal::AgentRequest::Prepare& job);
  void begin_job(const std::string& id);
  [[nodiscard]] v1::JobActivity describe_job(const std::string& id);
  [[nodiscard]] v1::JobActivity finish_job(const std::string& id);
  void clear(internal::AgentReply& reply);

  [[nodiscard]] v1::CacheUsage usage();
  void send(internal::AgentReply reply, bool with_usage);

  AgentState state_;
  Send send_;
  std::mutex measuring_;
  std::uint64_t losses_reported_ = 0;
  Guarded<internal::Platform> next_platform_;
  std::promise<void> loading_;
  std::shared_future<void> loaded_;
  std::atomic<bool> loaded_ok_ = false;
  std::atomic<bool> unsaved_ = false;
  Worker reporter_;
  Worker gpu_watcher_;
  std::optional<Sharing> sharing_;
};

}  // namespace preheat::daemon
