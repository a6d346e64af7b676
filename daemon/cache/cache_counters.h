/// Counters and histograms of what jobs and their caches do.
#pragma once

#include <memory>
#include <span>

#include "daemon/metrics/scrape.h"
#include "preheat/internal/agent.pb.h"
#include "preheat/v1/job.pb.h"

namespace preheat::daemon::cache {

/// Safe from any thread. Series start at zero, so that a rate sees their first event.
class CacheCounters {
 public:
  explicit CacheCounters(std::span<const internal::Tool> tools);
  ~CacheCounters();

  /// The names in it become labels, so it must have been sanitized.
  void count(const internal::CacheActivity& activity);
  void count_unmanaged_job(const char* reason);
  void count_finished_job(const v1::Job& job);

  void collect(Scrape& scrape) const;

 private:
  struct Families;
  std::unique_ptr<Families> families_;
};

}  // namespace preheat::daemon::cache
