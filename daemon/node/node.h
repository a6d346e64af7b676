/// All that the daemon knows and does, without the ways of reaching it.
#pragma once

#include <atomic>

#include "daemon/hooks/job_hooks.h"
#include "daemon/hooks/slurm_hooks.h"
#include "daemon/node/feature_memory.h"
#include "daemon/runs/node_results.h"
#include "daemon/runs/runner.h"
#include "preheat/v1/node_service.pb.h"

namespace preheat::daemon {

/// The parts are declared in the order in which they depend on each other.
struct Node {
  /// Throws Fault::bad_input when another daemon has one of the directories.
  Node(Config settings, InventoryMonitor& devices);

  /// Nothing is evicted or forgotten before this, so settings that cannot start cost nothing.
  void start_housekeeping() { housekeeper_.request(); }

  [[nodiscard]] v1::NodeStatus status(bool reads_devices = true);
  void collect_metrics(Scrape& scrape) const;
  /// Whether no job runs and nothing waits to be published.
  [[nodiscard]] bool is_idle() const { return jobs.running() == 0 && accounts.is_quiet(); }
  /// When the housekeeping last came to the end of a round, which takes about a second.
  [[nodiscard]] Clock::time_point last_round() const { return last_round_; }

  const Config config;
  Descriptor run_lock;
  State state;
  /// It outlasts a reload, which so never waits for a driver.
  InventoryMonitor& inventory;
  Health health;
  CacheCounters cache_counters;
  BenchMetrics bench_metrics;
  Storage storage;
  Accounts accounts;
  Jobs jobs;
  Runner runner;
  NodeResults node_results;
  SlurmJobs slurm_jobs;
  /// Set before the first call is served.
  std::string metrics_address;
  /// Why the last reload was refused, if it was.
  Guarded<std::string> reload_problem;

 private:
  Deadline keep_house();

  FeatureMemory feature_memory_;
  Deadline next_slow_round_;
  std::atomic<Clock::time_point> last_round_ = Clock::now();
  Worker housekeeper_;
};

}  // namespace preheat::daemon
