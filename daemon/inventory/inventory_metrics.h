/// Exports the node's devices and their peak rates.
#pragma once

#include "daemon/inventory/monitor.h"
#include "daemon/metrics/scrape.h"

namespace preheat::daemon {

void collect_inventory(const NodeInventory& inventory, Scrape& scrape);

}  // namespace preheat::daemon
