/// Exports the size of the caches and the state of their storage.
#pragma once

#include "daemon/cache/accounts.h"
#include "daemon/metrics/scrape.h"

namespace preheat::daemon {

void collect_caches(const Accounts& accounts, const Storage& storage, const Config& config,
                    Scrape& scrape);

}  // namespace preheat::daemon
