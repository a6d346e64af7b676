#include "daemon/node/daemon_metrics.h"

#include <chrono>

#include "common/installation.h"
#include "common/process.h"
#include "daemon/metrics/refusals.h"

namespace preheat::daemon {
namespace {

const auto process_start = std::chrono::system_clock::now();

}  // namespace

void collect_daemon(const State& state, const FeatureSwitches& switches, std::size_t running_jobs,
                    Scrape& scrape) {
  scrape.gauge("preheat_build_info", "The version of preheatd.", 1,
               {{"version", std::string(version())}});
  scrape.gauge("preheat_daemon_start_timestamp_seconds", "When preheatd started.",
               Seconds(process_start.time_since_epoch()).count());
  scrape.gauge("preheat_jobs_running", "Jobs that have started and not ended.",
               static_cast<double>(running_jobs));
  const auto health = state.health();
  scrape.counter("preheat_state_errors_total", "Failed uses of the daemon's database.",
                 static_cast<double>(health.file.errors));
  scrape.gauge("preheat_state_writable", "Whether the last write to the database worked.",
               health.file.problem.empty() ? 1 : 0);
  scrape.gauge("preheat_state_damaged_files", "Damaged databases that repairs have set aside.",
               static_cast<double>(health.file.set_aside.size()));
  for (const auto& [direction, jumps] :
       {std::pair("forward", health.jumps_forward), {"back", health.jumps_back}}) {
    scrape.counter("preheat_clock_jumps_total", "Jumps of the wall clock by a minute or more.",
                   static_cast<double>(jumps), {{"direction", direction}});
  }
  for (const auto& [limit, count] : {std::pair("connections", refusals.connections.load()),
                                     {"calls", refusals.calls.load()},
                                     {"rate", refusals.rate.load()}}) {
    scrape.counter("preheat_refusals_total", "Connections and calls that a limit turned away.",
                   static_cast<double>(count), {{"limit", limit}});
  }
  for (const auto feature : all_features) {
    scrape.gauge("preheat_disabled", "Whether `preheat disable` has switched this off.",
                 switches.is_off(feature) ? 1 : 0,
                 {{"feature", std::string(feature_name(feature))}});
  }
  const auto abandoned = abandoned_children();
  scrape.counter("preheat_children_abandoned_total", "Children that did not die when killed.",
                 static_cast<double>(abandoned.ever));
  scrape.gauge("preheat_children_stuck", "Abandoned children that are still there.",
               static_cast<double>(abandoned.still_stuck));
}

}  // namespace preheat::daemon
