/// Exports the state of the daemon itself.
#pragma once

#include "common/feature_switches.h"
#include "daemon/metrics/scrape.h"
#include "daemon/state/state.h"

namespace preheat::daemon {

void collect_daemon(const State& state, const FeatureSwitches& switches, std::size_t running_jobs,
                    Scrape& scrape);

}  // namespace preheat::daemon
