/// Manages one user's caches, as that user: watches, counts, evicts, restores and publishes.
#pragma once

#include <functional>
#include <optional>

#include "daemon/cache/agent/gpu_watch.h"
#include "daemon/cache/agent/saving_watch.h"
#include "daemon/cache/agent/sharing.h"

namespace preheat::daemon::cache {

/// It lives until its process ends. The public methods are for the thread that reads the daemon's
/// requests, and the private ones for the thread that owns the state.
class Agent {
 public:
  /// Called from any thread.
  using Send = std::function<void(const internal::AgentReply&)>;

  /// Returns at once; the caches are scanned in the background. `spawner` is null without a store.
  Agent(internal::AgentSetup setup, Send send, WorkerSpawner* spawner);

  /// Does not wait for the state's thread, which sends the reply.
  void accept(const internal::AgentRequest& request);
  /// Lets jobs start whose time has come, and returns when to call it again.
  Deadline release_overdue_jobs() { return barrier_.release_overdue(Clock::now()); }
  /// Returns once the ledger is on disk.
  void save();

 private:
  /// For the thread that reads the requests.
  void hold_job(std::uint64_t request_id, const internal::AgentRequest::StartJob& job);

  void load();
  /// Removes the directories of jobs that are not running, and strays among our own files.
  void sweep();
  void handle(const internal::AgentRequest& request);
  void dispatch(const internal::AgentRequest& request, internal::AgentReply& reply);

  void start_job(const internal::AgentRequest::StartJob& request);
  void release_job(const std::string& id, bool restored);
  void describe_job(const std::string& id, internal::AgentReply& reply);
  void finish_job(const std::string& id, internal::AgentReply& reply);
  void clear(internal::AgentReply reply, const std::optional<std::string>& tool);
  void sync(internal::AgentReply reply, std::string error_prefix);

  [[nodiscard]] v1::CacheUsage usage();
  /// Adds the usage and the activity so far.
  void send(internal::AgentReply reply);
  void send_error(std::uint64_t id, const std::exception& error) const;
  /// The ledger is saved and the daemon told within `delay`, or as soon as is cheap.
  void note_change(std::optional<Clock::duration> delay = std::nullopt);
  void report();

  const internal::AgentSetup setup_;
  const Send send_;
  StartBarrier barrier_;
  /// From the last job's start, by tool.
  Guarded<std::map<std::string, std::string>> tool_problems_;
  AgentState state_;
  EventLoop loop_;
  Timer reporter_;
  SavingWatch saving_watch_;
  std::optional<GpuWatch> gpu_watch_;
  std::optional<Sharing> sharing_;
  /// Why the caches could not be loaded. Jobs then run without counts.
  std::string load_failure_;
  Deadline next_report_;
  std::uint64_t losses_reported_ = 0;
};

}  // namespace preheat::daemon::cache
