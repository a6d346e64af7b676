#include "daemon/health/measurement.h"

#include <algorithm>
#include <map>
#include <thread>

#include "common/file.h"
#include "common/messages.h"
#include "daemon/health/attempt.h"
#include "daemon/health/peer_copies.h"

namespace preheat::daemon::health {
namespace {

/// The inventory may be minutes old, so this includes the module's current version from sysfs.
std::string driver_of(const Device& device, const Config& config) {
  if (device.is_cpu()) return "";
  const auto* module = device.gpu.vendor() == v1::NVIDIA ? "nvidia" : "amdgpu";
  return device.gpu.driver() + "/" +
         try_read_file(config.sysfs / "module" / module / "version").value_or("");
}

std::optional<v1::Finding> reusable_pass(const CheckOrder& order, const Device& device,
                                         const Config& config, const Guarded<Records>& records) {
  if (!order.allows_reuse()) return std::nullopt;
  const auto driver = driver_of(device, config);
  return records.lock()->reusable_pass(device, driver, Clock::now());
}

AttemptPlan first_plan(const CheckOrder& order, const CheckConfig& config, Deadline deadline) {
  const auto stop_at = deadline - time_to_kill_children;
  // Two attempts that both stall must fit, with the time that it takes to start them.
  const auto stall_timeout =
      order.deep ? config.timeout : std::max<Clock::duration>((stop_at - Clock::now()) / 3, 500ms);
  return {.job_id = order.job_id,
          .deep = order.deep,
          .stop_at = stop_at,
          .stall_timeout = stall_timeout,
          .cancelled = order.cancelled};
}

void attempt_in_parallel(const std::vector<DeviceAttempts*>& chosen, const AttemptPlan& plan,
                         const Config& config, Occupancy& occupancy) {
  std::vector<std::jthread> threads;
  threads.reserve(chosen.size());
  for (auto* each : chosen) {
    threads.emplace_back([&, each] {
      auto& device = each->device;
      const auto& attempt =
          each->attempts.emplace_back(attempt_to_measure(device, plan, config, occupancy));
      if (const auto cores = attempt.measurement.threads()) device.gpu.set_compute_units(cores);
    });
  }
}

/// Replaces the passes in `by_key` once the copies between those GPUs are judged. Slices and
/// partitions have no links of their own.
void check_peer_copies(std::span<const DeviceAttempts> all, AttemptPlan plan, const Config& config,
                       Occupancy& occupancy, const v1::HealthRecords& records,
                       std::map<std::string, v1::Finding>& by_key) {
  std::map<v1::Vendor, std::vector<PeerGpu>> by_vendor;
  for (const auto& [device, attempts] : all) {
    const auto& finding = by_key.at(device.key());
    if (finding.outcome() != v1::PASS || device.is_partition()) continue;
    const auto record = records.devices().find(device.key());
    auto& gpu = by_vendor[device.gpu.vendor()].emplace_back(
        PeerGpu{device, finding, attempts.back().condition, {}});
    if (record == records.devices().end()) continue;
    gpu.baselines = peer_baselines(record->second);
    gpu.was_wrong_before = record->second.last().outcome() == v1::WRONG_ANSWER;
  }
  for (const auto& [vendor, gpus] : by_vendor) {
    if (gpus.size() < 2) continue;
    plan.peers.clear();
    for (const auto& gpu : std::span(gpus).subspan(1)) plan.peers.push_back(gpu.device);
    std::vector<Attempt> attempts;
    std::vector<v1::Finding> findings;
    for (const bool is_second : {false, true}) {
      plan.is_second = is_second;
      attempts.push_back(attempt_to_measure(gpus.front().device, plan, config, occupancy));
      findings = judge_peer_copies(gpus, attempts, config.check);
      const auto is_doubtful = [&](auto& each) { return needs_second_attempt(each, attempts[0]); };
      if (std::ranges::none_of(findings, is_doubtful)) break;
    }
    for (const auto& finding : findings) by_key[finding.uuid()] = finding;
  }
}

}  // namespace

bool can_reuse_all(const CheckOrder& order, std::span<const Device> devices, const Config& config,
                   const Guarded<Records>& records) {
  return std::ranges::all_of(devices, [&](const Device& device) {
    return reusable_pass(order, device, config, records).has_value();
  });
}

MeasuredDevices measure_devices(const CheckOrder& order, std::span<const Device> devices,
                                const Reading& reading, const Config& config, Occupancy& occupancy,
                                Guarded<Records>& records, Deadline deadline) {
  std::map<std::string, v1::Finding> by_key;
  std::vector<DeviceAttempts> all;
  for (const auto& device : devices) {
    if (auto pass = reusable_pass(order, device, config, records)) {
      by_key[device.key()] = std::move(*pass);
    } else {
      all.push_back({device, {}});
    }
  }
  const auto software = all.empty() ? Software() : read_software(config);
  const auto finding_of = [&](const DeviceAttempts& each) {
    auto evidence = records.lock()->evidence_on(each, all);
    evidence.software = software;
    return judge(evidence, config.check);
  };

  auto plan = first_plan(order, config.check, deadline);
  for (const auto& [uuid, gpu] : reading.gpus) plan.conditions[uuid] = gpu.condition;
  std::vector<DeviceAttempts*> chosen;
  chosen.reserve(all.size());
  for (auto& each : all) chosen.push_back(&each);
  attempt_in_parallel(chosen, plan, config, occupancy);
  std::erase_if(chosen, [&](const DeviceAttempts* each) {
    return !needs_second_attempt(finding_of(*each), each->attempts.front());
  });
  plan.is_second = true;
  plan.conditions.clear();
  attempt_in_parallel(chosen, plan, config, occupancy);

  // All are judged before any is recorded, so that none is compared with this check's baselines.
  for (const auto& each : all) by_key[each.device.key()] = finding_of(each);
  if (order.deep) {
    const auto stored = records.lock()->stored();
    check_peer_copies(all, plan, config, occupancy, stored, by_key);
  }
  MeasuredDevices measured;
  for (const auto& [device, attempts] : all) {
    if (attempts.back().end == Attempt::End::lost) measured.lost_a_gpu = true;
    auto& finding = by_key[device.key()];
    *finding.mutable_found_at() = timestamp_now();
    // A cancelled check must not replace the device's last finding.
    if (order.cancelled() && finding.outcome() == v1::COULD_NOT_TELL) continue;
    const auto& condition = attempts.back().condition;
    const Circumstances circumstances{.reuse_until = after(config.check.reuse),
                                      .driver = driver_of(device, config),
                                      .deep = order.deep,
                                      .is_for_job = !order.job_id.empty(),
                                      .setup = software.setup,
                                      .link_lanes = condition ? condition->link_lanes() : 0};
    finding = records.lock()->record_measurement(device, finding, circumstances);
  }
  for (const auto& device : devices) measured.findings.push_back(by_key.at(device.key()));
  return measured;
}

v1::Finding try_to_start(v1::Finding failure, const CheckOrder& order, const Config& config,
                         Occupancy& occupancy, const Guarded<Records>& records, Deadline deadline) {
  const auto software = read_software(config);
  const auto gpu = records.lock()->gpu_that_passed(software.setup);
  if (!gpu || software.is_booting) return failure;
  Evidence evidence{.device = {.name = failure.device(), .gpu = *gpu},
                    .passed_setup = software.setup,
                    .passed_driver = gpu->driver(),
                    .software = software};
  auto plan = first_plan(order, config.check, deadline);
  plan.start_only = true;
  while (evidence.attempts.size() < 2) {
    evidence.attempts.push_back(attempt_to_measure(evidence.device, plan, config, occupancy));
    if (evidence.attempts.back().end != Attempt::End::no_runtime) return failure;
  }
  if (judge(evidence, config.check).outcome() != v1::UNUSABLE) return failure;
  const auto& reason = failure.reason();
  auto finding = Device{.name = failure.device()}.finding(
      v1::UNUSABLE,
      fmt::format("are unusable: the runtime cannot start: {};{}", evidence.attempts.back().detail,
                  reason.substr(reason.find(':') + 1)),
      v1::HARDWARE);
  *finding.mutable_found_at() = timestamp_now();
  return finding;
}

}  // namespace preheat::daemon::health
