/// Exports the size of the caches and the state of their storage.
#pragma once

#include "daemon/cache/user_statistics.h"
#include "daemon/metrics/scrape.h"

namespace preheat::daemon::cache {

void collect_caches(const UserStatistics& statistics, const Storage& storage, const Config& config,
                    Scrape& scrape);

}  // namespace preheat::daemon::cache
