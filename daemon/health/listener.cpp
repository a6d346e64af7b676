#include "daemon/health/listener.h"

#include <algorithm>

#include "daemon/base/log.h"
#include "daemon/health/check_scope.h"

namespace preheat::daemon::health {
namespace {

std::vector<Device> present_among(std::vector<Device> gpus) {
  std::erase_if(gpus, [](const Device& device) { return !device.is_present; });
  return gpus;
}

}  // namespace

Listener::Listener(const Config& config, InventoryMonitor& inventory, const Occupancy& occupancy,
                   Guarded<Records>& records, EvidenceSources& sources,
                   std::function<void()> on_findings)
    : config_(config),
      inventory_(inventory),
      occupancy_(occupancy),
      records_(records),
      sources_(sources),
      on_findings_(std::move(on_findings)),
      reader_([this] { return read_driver(); }, Deadline::max()),
      log_follower_([this] { return follow_log(); }, Deadline::max()) {
  sources_.listen();  // What is logged from now on is news.
  if (config.is_private) return;
  reader_.request();
  log_follower_.request();
}

void Listener::read_now(Deadline deadline, const std::function<bool()>& cancelled) {
  const auto ticket = reader_.request();
  while (!reader_.wait(ticket, after(20ms)) && Clock::now() < deadline && !cancelled()) {
  }
}

std::vector<Device> Listener::all_gpus() const {
  const auto inventory = inventory_.current();
  auto known = records_.lock()->known_gpus();
  return list_gpus({inventory.gpus, inventory.unlisted, std::move(known)}, config_.check).gpus;
}

void Listener::update_findings() {
  const auto all = all_gpus();
  sources_.read({.order = {}, .devices = all, .all = all}, records_);
  on_findings_();
}

Deadline Listener::follow_log() {
  try {
    const auto heard = sources_.listen();
    if (heard.has_news && (!heard.has_more || Clock::now() >= next_update_)) {
      next_update_ = after(1s);
      update_findings();
      reader_.request(next_extra_reading_);
      if (Clock::now() >= next_extra_reading_) next_extra_reading_ = after(5s);
    }
    if (heard.has_more) return after(2ms);
  } catch (const std::exception& error) {
    log_warning("{}", error.what());
  }
  return after(1s);
}

Deadline Listener::read_driver() {
  if (inventory_.current().readings.size() < 2) return after(200ms);
  try {
    CheckOrder order{.cancelled = [this] { return stopping_.load(); }};
    order.gpus.set_gres_count(records_.lock()->stored().gres_count());
    const auto reading = take_reading(order, present_among(all_gpus()), config_, occupancy_,
                                      after(config_.inventory.timeout));
    if (stopping_) return Deadline::max();
    sources_.add_reading(reading);
    // An idle GPU may be away for a reset or a new driver, and the next check sees to it.
    const auto is_lost_in_use = [&](const auto& gpu) {
      return gpu.second.condition.lost() &&
             !occupancy_.is_unused_since(gpu.first, "", Clock::now());
    };
    if (std::ranges::any_of(reading.gpus, is_lost_in_use)) {
      const auto inventory = inventory_.fresh(after(1s));
      const auto records = records_.lock();
      const auto scope = scope_of(order, inventory, records->known_gpus(), config_);
      if (scope.gpu_list && !records->known_gpus().empty()) records->record_gpus(*scope.gpu_list);
    }
    update_findings();
  } catch (const std::exception& error) {
    log_warning("{}", error.what());
  }
  return after(config_.check.listen_interval);
}

}  // namespace preheat::daemon::health
