/// When a keeper restores and publishes. Each has a thread and a courier of its own, so that a
/// job's start never waits behind a long upload.
#pragma once

#include <atomic>
#include <functional>
#include <set>

#include "daemon/base/worker.h"
#include "daemon/cache/agent/transfers.h"

namespace preheat::daemon {

class Sharing {
 public:
  /// `on_news` is called before and after each transfer.
  Sharing(AgentState& state, std::function<void()> on_news);

  /// For a job's start. False when the job will start before all is here; the rest follows.
  bool restore(Deadline deadline);
  /// For a job's end: after a random pause, so that nodes that end together do not all publish the
  /// same kernels.
  void publish_soon();
  /// Returns once all is published, with the counts. Throws when the store fails.
  internal::AgentReply sync();
  void pause(bool paused) { paused_ = paused; }

  /// Adds what waits to be published, and what is going on.
  void describe(const Contents& contents, v1::CacheUsage& usage) const;
  /// The tools that have entries in the store for other drivers than ours.
  [[nodiscard]] std::set<std::string> tools_of_other_drivers() const;

 private:
  [[nodiscard]] std::uint64_t count_unpublished(const Contents& contents) const;
  Deadline counted_run(Deadline (Sharing::*run)());
  Deadline run_restore();
  Deadline run_publish();
  /// Times the work, and turns its failure into news. Returns that failure, if any.
  std::string transfer(const char* operation, const std::function<void(Transfer&)>& work);
  [[nodiscard]] Seconds interval() const {
    return Seconds(state_.setup.sharing().publish_interval_seconds());
  }

  AgentState& state_;
  std::function<void()> on_news_;
  Cataloguer cataloguer_;
  Store restore_store_;
  Store publish_store_;
  std::atomic<bool> paused_ = false;
  std::atomic<bool> restored_all_ = true;
  /// Until then the store counts as hung, and jobs do not wait for it.
  std::atomic<Deadline> distrusted_until_ = Deadline();
  std::atomic<Deadline> earliest_publish_ = Deadline();
  std::atomic<int> runs_under_way_ = 0;
  std::atomic<bool> sync_wanted_ = false;
  std::atomic<std::uint64_t> published_entries_ = 0;
  std::atomic<std::uint64_t> abandoned_ = 0;
  Guarded<std::string> publish_failure_;
  Worker restorer_;
  Worker publisher_;
};

}  // namespace preheat::daemon
