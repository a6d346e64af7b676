#include "daemon/node/node.h"

#include <map>

#include "common/installation.h"
#include "common/run_directory.h"
#include "daemon/base/log.h"
#include "daemon/cache/cache_metrics.h"
#include "daemon/inventory/inventory_metrics.h"
#include "daemon/node/daemon_metrics.h"
#include "daemon/state/directory_lock.h"

namespace preheat::daemon {
namespace {

Descriptor claim(const fs::path& directory, mode_t mode, std::string_view purpose) {
  make_own_directory(directory, mode);
  return lock_directory(directory, purpose);
}

}  // namespace

Node::Node(Config settings, InventoryMonitor& devices)
    : config(std::move(settings)),
      run_lock(claim(config.run_dir, config.serves_everyone ? 0755 : 0700, "run")),
      state(config.state_dir, config.max_stored_jobs),
      inventory(devices),
      health(config, state, inventory, jobs),
      cache_counters(config.cache.tools),
      storage(config, state, jobs),
      cache_statistics(config, state, storage, jobs),
      agents(config, state, storage, inventory, jobs, cache_statistics, cache_counters),
      job_caches(config, storage, inventory, jobs, cache_statistics, agents),
      job_hooks(state, jobs, job_caches, cache_counters),
      runner(config, state, inventory, health, bench_metrics),
      node_results(state, bench_metrics),
      slurm_hooks(config, jobs, job_hooks, job_caches, health),
      feature_memory_(config.run_dir, state),
      housekeeping_([this] { return run_housekeeping(); }, Deadline::max()) {
  storage.place();
  storage.maintain();
}

Deadline Node::run_housekeeping() {
  try {
    state.maintain();
    storage.maintain();
    job_hooks.finish_orphans();
    slurm_hooks.reconcile();
    feature_memory_.update();
    agents.maintain();
    if (Clock::now() >= next_slow_round_) {
      next_slow_round_ = after(5min);
      state.forget_old();
    }
  } catch (const std::exception& error) {
    log_warning("{}", error.what());
  }
  last_round_ = Clock::now();
  return after(1s);
}

v1::NodeStatus Node::status(bool reads_devices) {
  const auto devices = reads_devices ? inventory.fresh(after(1500ms)) : inventory.current();
  v1::NodeStatus status;
  status.set_name(short_host_name());
  status.set_version(std::string(version()));
  status.mutable_gpus()->Add(devices.gpus.begin(), devices.gpus.end());
  *status.mutable_cpu() = devices.cpu;
  status.mutable_problems()->Add(devices.problems.begin(), devices.problems.end());
  for (const auto& problem : state.health().problems) status.add_problems(problem);
  if (const auto problem = storage.run_directory_problem()) status.add_problems(*problem);
  if (const auto problem = health.gres_problem()) status.add_problems(*problem);
  if (const auto problem = reload_problem.lock(); !problem->empty()) status.add_problems(*problem);
  status.set_running_jobs(static_cast<std::uint32_t>(jobs.running()));
  status.set_metrics_address(metrics_address);
  for (const auto& name : FeatureSwitches(config.run_dir).disabled()) status.add_disabled(name);
  if (auto verdict = health.latest_verdict()) *status.mutable_verdict() = std::move(*verdict);
  if (auto drains = drain_log.history()) *status.mutable_drain_history() = std::move(*drains);

  auto& cache = *status.mutable_cache() = storage.describe();
  if (devices.platform) cache.set_platform(devices.platform->name());
  cache.set_shared_store(config.sharing.store);
  *cache.mutable_used() = cache_statistics.used();
  if (storage.is_placed()) *cache.mutable_limit() = storage.limit(cache.used());
  return status;
}

v1::SwitchFeaturesResponse Node::switch_features(const v1::SwitchFeaturesRequest& request,
                                                 uid_t caller) {
  std::map<Feature, bool> turns_off;
  for (const auto& name : request.disable()) turns_off[parse_feature(name)] = true;
  for (const auto& name : request.enable()) {
    if (turns_off[parse_feature(name)]) fail(Fault::bad_input, "{} is in both lists", name);
  }
  const FeatureSwitches switches(config.run_dir);
  make_own_directory(switches.directory(), 0755);
  for (const auto& [feature, off] : turns_off) {
    switches.set_off(feature, off);
    log_info("uid {} has {} {}", caller, off ? "disabled" : "enabled", feature_name(feature));
  }
  v1::SwitchFeaturesResponse response;
  for (const auto& name : switches.disabled()) response.add_disabled(name);
  return response;
}

void Node::collect_metrics(Scrape& scrape) const {
  collect_daemon(state, FeatureSwitches(config.run_dir), jobs.running(), scrape);
  collect_inventory(inventory.current(), scrape);
  cache::collect_caches(cache_statistics, storage, config, scrape);
  cache_counters.collect(scrape);
  bench_metrics.collect(scrape);
  health.collect(scrape);
  drain_log.collect(scrape);
  slurm_hooks.collect(scrape);
}

}  // namespace preheat::daemon
