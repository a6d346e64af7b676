/// Finds out whether the node was at fault for a job, without holding up its epilog.
#pragma once

#include <atomic>
#include <map>
#include <optional>
#include <vector>

#include "daemon/base/worker.h"
#include "daemon/health/health.h"
#include "daemon/hooks/job_hooks.h"

namespace preheat::daemon {

struct EndedJob {
  std::string id;
  health::JobPeriod period;
  bool has_failed = false;
  /// Why its GPUs are not to be checked. Empty when they are.
  std::string no_check_reason;
};

/// Thread-safe.
class Diagnoses {
 public:
  Diagnoses(const Config& config, health::Health& health, JobHooks& job_hooks);
  /// Cancels a check that is under way.
  ~Diagnoses() { stopping_ = true; }

  /// From what is known already. Nothing for a job that succeeded and saw no error.
  [[nodiscard]] std::optional<v1::Diagnosis> first_diagnosis(const EndedJob& job) const;
  /// Asks the driver, checks the GPUs if there is a reason to, and amends the job's stored record.
  void follow_up(EndedJob job);

  void collect(Scrape& scrape) const;

 private:
  struct Waiting {
    EndedJob job;
    /// Why the check said nothing about a GPU.
    std::string reason;
    Deadline until;
  };

  Deadline work();
  void check_gpus(std::vector<EndedJob> jobs);
  /// False while the job that has taken over a GPU may still be checking it.
  bool try_to_conclude(const Waiting& waiting);

  const Config& config_;
  health::Health& health_;
  JobHooks& job_hooks_;
  Guarded<std::vector<EndedJob>> ended_;
  Guarded<std::map<v1::Diagnosis::Culprit, double>> totals_;
  /// The worker's own.
  std::vector<Waiting> waiting_;
  std::atomic<bool> stopping_ = false;
  Worker worker_;
};

}  // namespace preheat::daemon
