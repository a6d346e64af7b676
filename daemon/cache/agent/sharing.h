/// Decides when an agent restores and publishes. Both have a lane for small entries and one for
/// large ones, so that nothing waits behind a long transfer.
#pragma once

#include <functional>
#include <set>
#include <vector>

#include "daemon/cache/agent/transfers.h"

namespace preheat::daemon::cache {

/// For the state's thread, on which every callback runs too.
class Sharing {
 public:
  /// Gets whether all that the store holds is here.
  using OnRestored = std::function<void(bool complete)>;
  /// Gets the counts, or the error.
  using OnSynced = std::function<void(internal::AgentReply)>;

  /// `on_change` is called before and after each transfer.
  Sharing(EventLoop& loop, AgentState& state, WorkerSpawner& spawner,
          std::function<void()> on_change, const EventLoop::ErrorHandler& on_error);

  /// For a job's start. `done` is called once, by the deadline; what is missing then follows.
  void restore(Deadline deadline, OnRestored done);
  /// For a job's end: after a random pause, so that nodes that end together do not all publish the
  /// same kernels.
  void publish_soon();
  /// Before a job's view goes, and with it the sign of what the job has removed there.
  void check_deletions() { deletion_watch_.check(); }
  /// Publishes everything now.
  void sync(OnSynced done);
  void pause(bool paused) { paused_ = paused; }

  /// Adds what waits to be published, and the state of the store.
  void describe(v1::CacheUsage& usage) const;
  /// The tools that have entries in the store for other drivers than ours.
  [[nodiscard]] std::set<std::string> tools_of_other_drivers() const;

 private:
  struct Outcome {
    Transfer moved;
    /// Empty when it worked.
    std::string failure;
  };
  /// A worker thread with its connection to the store. Requests during a run share the next one.
  struct Lane {
    Lane(StoreAccess& access, const EventLoop::ErrorHandler& on_error)
        : store(access), thread(on_error) {}

    Store store;
    EventLoop thread;
    bool busy = false;
    bool wanted = false;
    /// Of its last run.
    std::string failure;
  };
  using PublishWaiters = std::vector<std::function<void()>>;

  /// On a worker's thread: times the work, and catches its failure.
  static Outcome run_transfer(const char* operation, const std::function<void(Transfer&)>& work);
  [[nodiscard]] TransferContext context_of(Lane& lane);
  void record(const Outcome& outcome, Lane& lane);
  [[nodiscard]] const std::string& publish_failure() const {
    return publisher_.failure.empty() ? large_publisher_.failure : publisher_.failure;
  }

  void request_restore();
  void start_restore();
  void restore_large_entries(const std::vector<OnRestored>& waiters);
  void request_publish();
  void start_publish();
  /// Publishes the large entries, if there are any, and compacts.
  void start_large_publish();
  void finish_publish(const PublishWaiters& waiters);

  [[nodiscard]] std::uint64_t count_unpublished() const;
  [[nodiscard]] Seconds interval() const {
    return Seconds(state_.setup.sharing().publish_interval_seconds());
  }

  EventLoop& loop_;
  AgentState& state_;
  std::function<void()> on_change_;
  const ToolSet workers_tool_set_;
  CatalogCache catalogs_;
  StoreAccess access_;
  WaitingEntries waiting_;
  DeletionWatch deletion_watch_;
  Lane restorer_;
  Lane large_restorer_;
  Lane publisher_;
  Lane large_publisher_;
  Timer publish_timer_;
  /// These wait for the next run of their lane.
  std::vector<OnRestored> restore_waiters_;
  PublishWaiters sync_waiters_;
  PublishWaiters large_sync_waiters_;
  bool has_large_to_publish_ = false;
  bool paused_ = false;
  bool restored_all_ = true;
  /// Until then the store counts as hung, and jobs do not wait for it.
  Deadline hung_until_;
  Deadline earliest_publish_;
  std::uint64_t published_entries_ = 0;
  std::uint64_t abandoned_reported_ = 0;
  std::string store_problem_;
};

}  // namespace preheat::daemon::cache
