#include "daemon/inventory/monitor.h"

#include "common/error.h"
#include "common/messages.h"
#include "daemon/base/children.h"
#include "daemon/base/log.h"
#include "daemon/inventory/platform.h"

namespace preheat::daemon {

InventoryMonitor::InventoryMonitor()
    : host_reader_([this] { return read(host_, "sysfs"); }, Deadline::max()),
      nvidia_reader_([this] { return read(nvidia_, "nvml"); }, Deadline::max()) {}

void InventoryMonitor::configure(const Config& config) {
  *settings_.lock() = {config.sysfs, config.inventory};
}

Deadline InventoryMonitor::read(Guarded<Source>& source, const std::string& name) {
  const Settings settings = *settings_.lock();
  const auto nvml_library = &source == &nvidia_ ? settings.inventory.nvml_library : "";
  internal::ProbeRequest request;
  request.mutable_devices()->set_sysfs(settings.sysfs);
  request.mutable_devices()->set_nvml_library(nvml_library);
  const auto start = Clock::now();
  std::optional<v1::Inventory> inventory;
  std::string failure;
  try {
    // Each try at a driver that holds on to its callers would leave one more behind.
    if (!nvml_library.empty() && abandoned_children().still_stuck >= 4) {
      fail(Fault::unavailable, "earlier helpers are stuck in the kernel");
    }
    inventory = probe(request, settings.inventory.timeout).inventory();
  } catch (const std::exception& error) {
    failure = error.what();
  }

  const auto known = source.lock();
  if (!failure.empty() && failure != known->failure) log_warning("{}: {}", name, failure);
  known->failure = failure;
  known->reading = {name, failure.empty(), seconds_since(start), unix_seconds(timestamp_now())};
  if (inventory) {
    const int before = known->inventory ? known->inventory->gpus_size() : 0;
    if (inventory->gpus_size() != before) {
      log_info("{}: {}", name, counted(inventory->gpus_size(), "GPU"));
    }
    known->inventory = std::move(inventory);
  }
  return after(settings.inventory.interval);
}

NodeInventory InventoryMonitor::current() const {
  NodeInventory node;
  std::vector<v1::Gpu> last_seen;
  bool all_responded = true;
  const auto merge = [&](const Source& source, std::string_view what) {
    if (!source.reading.name.empty()) node.readings.push_back(source.reading);
    if (!source.failure.empty()) {
      node.problems.push_back(fmt::format("cannot read {}: {}", what, source.failure));
    }
    all_responded = all_responded && source.inventory;
    if (!source.inventory) return;
    const auto& found = *source.inventory;
    if (found.has_cpu()) node.cpu = found.cpu();
    last_seen.insert(last_seen.end(), found.gpus().begin(), found.gpus().end());
    if (!source.failure.empty()) return;
    node.gpus.insert(node.gpus.end(), found.gpus().begin(), found.gpus().end());
    node.unlisted.set_silent(node.unlisted.silent() + found.unlisted().silent());
    node.unlisted.set_hidden(node.unlisted.hidden() + found.unlisted().hidden());
    node.unlisted.mutable_undivided()->MergeFrom(found.unlisted().undivided());
    node.problems.insert(node.problems.end(), found.problems().begin(), found.problems().end());
  };
  merge(*nvidia_.lock(), "the NVIDIA GPUs through NVML");
  merge(*host_.lock(), "the CPU and the AMD GPUs");
  if (all_responded) node.platform = platform_of(last_seen, node.cpu);
  return node;
}

NodeInventory InventoryMonitor::fresh(Deadline deadline) {
  const auto host = host_reader_.request();
  const auto nvidia = nvidia_reader_.request();
  const bool host_responded = host_reader_.wait(host, deadline);
  const bool responded = nvidia_reader_.wait(nvidia, deadline) && host_responded;
  auto node = current();
  if (!responded && node.problems.empty()) {
    node.problems.emplace_back("the devices are slow to respond; this is what they last said");
  }
  return node;
}

}  // namespace preheat::daemon
