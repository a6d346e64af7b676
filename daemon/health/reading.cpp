#include "daemon/health/reading.h"

#include <algorithm>

#include "common/channel.h"
#include "common/error.h"
#include "common/inventory/sysfs.h"
#include "common/messages.h"
#include "daemon/base/children.h"
#include "daemon/base/wall_clock.h"
#include "daemon/health/causes.h"

namespace preheat::daemon::health {
namespace {

/// Each try at a driver that holds on to its callers would leave one more behind.
constexpr std::uint64_t max_stuck_readers = 4;

/// Every CUDA process holds a reference to nvidia_uvm, and every HIP process has a directory.
std::optional<std::size_t> driver_users(v1::Vendor vendor, const fs::path& sysfs) {
  if (vendor == v1::AMD) return names_in(sysfs / "class/kfd/kfd/proc").size();
  return parse_number<std::size_t>(text_in(sysfs / "module/nvidia_uvm/refcnt"));
}

bool is_too_old(const GpuReading& gpu, const CheckConfig& config) {
  return Clock::now() - gpu.began.steady > 2 * config.listen_interval + 1min;
}

internal::NodeReading ask_helper(const internal::ProbeRequest& request, const CheckOrder& order,
                                 Deadline deadline) {
  if (abandoned_children().still_stuck >= max_stuck_readers) {
    fail(Fault::unavailable, "earlier helpers are stuck in the kernel");
  }
  ChildChannel helper(helper_launch("probe"), mebibyte);
  helper.channel().send(request, deadline);
  while (!helper.channel().is_readable(std::min(after(20ms), deadline))) {
    if (order.cancelled()) fail(Fault::unavailable, "the reading was cancelled");
    if (Clock::now() >= deadline) fail(Fault::unavailable, "the driver does not respond");
  }
  internal::ProbeResponse response;
  if (!helper.channel().receive(response, deadline))
    fail(Fault::unavailable, "preheat-helper crashed");
  if (response.has_error()) fail(Fault::unavailable, "{}", printable(response.error()));
  return response.reading();
}

}  // namespace

const GpuReading* Reading::find(const Device& device) const {
  const auto found = gpus.find(device.key());
  return found == gpus.end() || found->second.condition.lost() ? nullptr : &found->second;
}

Reading take_reading(const CheckOrder& order, std::span<const Device> devices, const Config& config,
                     const Occupancy& occupancy, Deadline deadline) {
  Reading reading{.began = {Clock::now(), timestamp_now()}};
  const bool is_slurms = order.gpus.gres_count() > 0 || occupancy.has_had_jobs();
  const auto is_unused = [&](const std::string& uuid) {
    return is_slurms && occupancy.is_unused_since(uuid, order.job_id, reading.began.steady);
  };
  internal::ProbeRequest request;
  auto& question = *request.mutable_reading();
  question.set_sysfs(config.sysfs);
  question.set_nvml_library(config.inventory.nvml_library);
  question.set_with_counters(order.job_id.empty());
  std::map<std::string, GpuReading> asked;
  for (const auto& device : devices) {
    if (device.is_cpu()) continue;
    *question.add_gpus() = device.gpu;
    asked[device.key()] = {.began = reading.began,
                           .should_be_idle = is_unused(device.key()),
                           .driver_users = driver_users(device.gpu.vendor(), config.sysfs)};
  }
  try {
    const bool has_nothing = asked.empty() && names_in(config.sysfs / "class/infiniband").empty();
    const auto response =
        has_nothing ? internal::NodeReading() : ask_helper(request, order, deadline);
    reading.ports.emplace(response.ports().begin(), response.ports().end());
    for (auto& [uuid, gpu] : asked) {
      const auto found = response.gpus().find(uuid);
      if (found == response.gpus().end()) {
        reading.failure = "the driver gives no handle for " + uuid;
        continue;
      }
      gpu.condition = found->second;
      gpu.should_be_idle = gpu.should_be_idle && is_unused(uuid);
      gpu.last_late_job = occupancy.last_late_job();
      reading.gpus[uuid] = std::move(gpu);
    }
  } catch (const std::exception& error) {
    reading.failure = error.what();
  }
  return reading;
}

void merge_reading(Reading& latest, const Reading& other, const CheckConfig& config) {
  for (const auto& [uuid, gpu] : other.gpus) {
    if (auto& kept = latest.gpus[uuid]; gpu.began.steady >= kept.began.steady) kept = gpu;
  }
  std::erase_if(latest.gpus, [&](const auto& each) { return is_too_old(each.second, config); });
  if (other.began.steady < latest.began.steady) return;
  latest.began = other.began;
  latest.failure = other.failure;
  latest.ports = other.ports;
}

bool is_still_idle(const Reading& reading, std::span<const Device> devices, const Config& config) {
  return std::ranges::all_of(devices, [&](const Device& device) {
    const auto* gpu = reading.find(device);
    return gpu != nullptr && !is_too_old(*gpu, config.check) &&
           !use_by_others(gpu->condition, device.gpu) && gpu->driver_users &&
           gpu->driver_users == driver_users(device.gpu.vendor(), config.sysfs);
  });
}

bool is_booting(const CheckConfig& config) { return read_clocks().uptime < config.boot_grace; }

}  // namespace preheat::daemon::health
