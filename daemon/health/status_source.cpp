// Evidence from the driver's status of each GPU: the recovery that it asks for, the fabric,
// throttling and the PCIe link.
#include <deque>

#include "common/messages.h"
#include "daemon/health/causes.h"
#include "daemon/health/evidence_source.h"

namespace preheat::daemon::health {
namespace {

class StatusSource final : public EvidenceSource {
  using Status = internal::GpuCondition;

 public:
  StatusSource(const Config& /*config*/, const std::string& /*stored*/) {}

  std::vector<v1::Finding> read(const SourceQuery& query) override {
    auto findings = query.judge_gpus([&](const Device& device, const GpuReading& gpu) {
      note_changes(device, gpu, query);
      return findings_on(device, gpu.condition);
    });
    for (const auto& device : query.devices) {
      if (device.is_cpu() || !device.is_present || query.reading.find(device) != nullptr) continue;
      query.end_reuse(device.key());
      // A GPU that the driver has lost is reported as missing, once the inventory agrees.
      if (query.reading.failure.empty() || query.reading.gpus.contains(device.key())) continue;
      findings.push_back(
          device.finding(v1::COULD_NOT_TELL, "could not be checked: " + query.reading.failure));
    }
    return findings;
  }

  void add_incidents(const JobPeriod& job, std::vector<Incident>& incidents) const override {
    for (const auto& [uuid, incident] : incidents_) {
      if (job.includes(incident.at) && std::ranges::count(job.gpus, uuid, &Device::key) > 0) {
        incidents.push_back(incident);
      }
    }
  }

  void collect(const Reading& reading, std::span<const Device> gpus,
               Scrape& scrape) const override {
    for (const auto& device : gpus) {
      const auto& status = reading.find(device)->condition;
      collect_states(status, device.physical_uuid(), scrape);
      collect_throttles(status, device.physical_uuid(), scrape);
    }
  }

 private:
  static constexpr std::size_t max_incidents = 256;
  /// The others are what a healthy GPU does under load, or what an administrator has ordered.
  static constexpr std::array harmful{Status::POWER_BRAKE, Status::THERMAL,
                                      Status::HARDWARE_SLOWDOWN};

  static bool is_throttled(const Status& status, int throttle) {
    return std::ranges::count(status.throttles(), throttle) > 0;
  }

  void note_changes(const Device& device, const GpuReading& gpu, const SourceQuery& query) {
    const auto& status = gpu.condition;
    auto& last = last_.try_emplace(device.key(), status).first->second;
    if (status.link_lanes() < last.link_lanes()) query.end_reuse(device.key());
    for (const auto throttle : harmful) {
      if (!is_throttled(status, throttle) || is_throttled(last, throttle)) continue;
      query.end_reuse(device.key());
      const auto text = fmt::format("{}: {}", device.name, describe_throttle(throttle));
      incidents_.emplace_back(device.key(), Incident{gpu.began.wall, text});
      if (incidents_.size() > max_incidents) incidents_.pop_front();
    }
    last = status;
  }

  static std::vector<v1::Finding> findings_on(const Device& device, const Status& status) {
    std::vector<v1::Finding> findings;
    if (status.recovery() == Status::REBOOT) {
      findings.push_back(device.faulty("needs a reboot, the driver says", v1::Fault::GPU_ERROR,
                                       v1::Fault::REBOOT));
    } else if (status.recovery() > Status::NONE) {
      findings.push_back(device.faulty("needs a reset, the driver says", v1::Fault::GPU_ERROR,
                                       v1::Fault::RESET_GPU));
    }
    if (status.fabric() == Status::UNHEALTHY) {
      findings.push_back(
          device.faulty("has an unhealthy NVLink fabric", v1::Fault::NVLINK, v1::Fault::RESET_GPU));
    }
    std::vector<std::string> causes;
    if (status.fabric() == Status::LIMITED)
      causes.emplace_back("its NVLink fabric has limited capacity");
    for (const auto throttle : harmful) {
      if (is_throttled(status, throttle)) causes.emplace_back(describe_throttle(throttle));
    }
    if (!causes.empty()) findings.push_back(device.remark(causes));
    return findings;
  }

  static void collect_states(const Status& status, const std::string& uuid, Scrape& scrape) {
    for (int each = 1; status.recovery() != 0 && each <= Status::Recovery_MAX; ++each) {
      scrape.gauge("preheat_gpu_recovery_action", "1 for the recovery that the driver asks for.",
                   status.recovery() == each ? 1 : 0,
                   {{"uuid", uuid}, {"action", name_of(static_cast<Status::Recovery>(each))}});
    }
    for (int each = 1; status.fabric() != 0 && each <= Status::Fabric_MAX; ++each) {
      scrape.gauge("preheat_gpu_fabric_state", "1 for the state of the GPU's NVLink fabric.",
                   status.fabric() == each ? 1 : 0,
                   {{"uuid", uuid}, {"state", name_of(static_cast<Status::Fabric>(each))}});
    }
    if (status.link_lanes() > 0) {
      scrape.gauge("preheat_gpu_pcie_lanes", "The width of the GPU's PCIe link.",
                   status.link_lanes(), {{"uuid", uuid}});
    }
    if (status.has_pcie_replays()) {
      scrape.counter("preheat_gpu_pcie_replays_total", "Packets that were sent again over PCIe.",
                     static_cast<double>(status.pcie_replays()), {{"uuid", uuid}});
    }
  }

  static void collect_throttles(const Status& status, const std::string& uuid, Scrape& scrape) {
    for (int each = 1; each <= Status::Throttle_MAX; ++each) {
      const Labels labels{{"uuid", uuid}, {"reason", name_of(static_cast<Status::Throttle>(each))}};
      if (status.reports_throttles()) {
        scrape.gauge("preheat_gpu_throttled", "Whether the GPU's clocks are held down.",
                     is_throttled(status, each) ? 1 : 0, labels);
      }
      const auto seconds = status.throttled_seconds().find(each);
      if (seconds == status.throttled_seconds().end()) continue;
      scrape.counter("preheat_gpu_throttled_seconds_total", "For how long they were held down.",
                     seconds->second, labels);
    }
  }

  /// By device.
  std::map<std::string, Status> last_;
  std::deque<std::pair<std::string, Incident>> incidents_;
};

const SourceRegistration<StatusSource> status_source("status");

}  // namespace
}  // namespace preheat::daemon::health
