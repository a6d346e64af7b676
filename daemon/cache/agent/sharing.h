/// Decides when an agent restores and publishes. Each has a worker thread and a store worker of its
/// own, so that a job's start never waits behind a long upload.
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
  Sharing(EventLoop& loop, AgentState& state, std::function<void()> on_change,
          const EventLoop::ErrorHandler& on_error);

  /// For a job's start. `done` is called once, by the deadline; what is missing then follows.
  void restore(Deadline deadline, OnRestored done);
  /// For a job's end: after a random pause, so that nodes that end together do not all publish the
  /// same kernels.
  void publish_soon();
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
    Store store;
    EventLoop thread;
    bool busy = false;
    bool wanted = false;
  };

  /// On a worker's thread: times the work, and catches its failure.
  static Outcome run_transfer(const char* operation, const std::function<void(Transfer&)>& work);
  [[nodiscard]] TransferContext context_of(Lane& lane);
  void record(const Outcome& outcome);

  void request_restore();
  void start_restore();
  void request_publish();
  void start_publish();
  void finish_publish(std::uint64_t entries, const std::vector<OnSynced>& waiters);

  [[nodiscard]] std::uint64_t count_unpublished() const;
  [[nodiscard]] Seconds interval() const {
    return Seconds(state_.setup.sharing().publish_interval_seconds());
  }

  EventLoop& loop_;
  AgentState& state_;
  std::function<void()> on_change_;
  const ToolSet workers_tool_set_;
  CatalogCache catalogs_;
  Lane restorer_;
  Lane publisher_;
  Timer publish_timer_;
  /// These wait for the next run.
  std::vector<OnRestored> restore_waiters_;
  std::vector<OnSynced> sync_waiters_;
  bool paused_ = false;
  bool restored_all_ = true;
  /// Until then the store counts as hung, and jobs do not wait for it.
  Deadline hung_until_;
  Deadline earliest_publish_;
  /// Entries that were published since the first of the present syncs began.
  std::uint64_t published_for_sync_ = 0;
  std::uint64_t abandoned_reported_ = 0;
  std::string publish_failure_;
  std::string store_problem_;
};

}  // namespace preheat::daemon::cache
