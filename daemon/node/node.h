/// Puts the parts of the daemon together. The RPC servers and the metrics endpoint are built on it.
#pragma once

#include <atomic>

#include "daemon/hooks/drain_log.h"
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
  void start_housekeeping() { housekeeping_.request(); }

  [[nodiscard]] v1::NodeStatus status(bool reads_devices = true);
  /// A bad request changes nothing. `caller` is for the log.
  [[nodiscard]] v1::SwitchFeaturesResponse switch_features(const v1::SwitchFeaturesRequest& request,
                                                           uid_t caller);
  void collect_metrics(Scrape& scrape) const;
  /// Whether no job runs and nothing waits to be published.
  [[nodiscard]] bool is_idle() { return jobs.running() == 0 && agents.is_quiet(); }
  /// When the housekeeping last came to the end of a round, which takes about a second.
  [[nodiscard]] Clock::time_point last_round() const { return last_round_; }

  const Config config;
  Descriptor run_lock;
  State state;
  /// It outlasts a reload, so a reload never waits for a driver.
  InventoryMonitor& inventory;
  JobTable jobs;
  health::Health health;
  cache::CacheCounters cache_counters;
  runs::BenchMetrics bench_metrics;
  cache::Storage storage;
  cache::UserStatistics cache_statistics;
  cache::AgentSupervisor agents;
  cache::JobCaches job_caches;
  JobHooks job_hooks;
  runs::Runner runner;
  runs::NodeResults node_results;
  SlurmHooks slurm_hooks;
  DrainLog drain_log{state};
  /// Set before the first call is served.
  std::string metrics_address;
  /// Why the last reload was refused, if it was.
  Guarded<std::string> reload_problem;

 private:
  Deadline run_housekeeping();

  FeatureMemory feature_memory_;
  Deadline next_slow_round_;
  std::atomic<Clock::time_point> last_round_ = Clock::now();
  Worker housekeeping_;
};

}  // namespace preheat::daemon
