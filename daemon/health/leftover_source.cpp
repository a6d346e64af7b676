// Evidence of processes on a GPU that no Slurm job holds.
#include <map>

#include "common/text.h"
#include "daemon/health/causes.h"
#include "daemon/health/evidence_source.h"

namespace preheat::daemon::health {
namespace {

class LeftoverSource final : public EvidenceSource {
 public:
  LeftoverSource(const Config& /*config*/, const std::string& /*stored*/) {}

  std::vector<v1::Finding> read(const SourceQuery& query) override {
    return query.judge_gpus([&](const Device& device, const GpuReading& gpu) {
      std::vector<v1::Finding> findings;
      if (const auto use = leftover_use(device, gpu)) {
        auto& finding = findings.emplace_back(device.finding(v1::BUSY, "is busy: " + *use));
        add_fault(finding, v1::Fault::LEFTOVER_PROCESS, v1::Fault::END_PROCESS);
      }
      return findings;
    });
  }

 private:
  static constexpr std::size_t max_named = 8;

  std::optional<std::string> leftover_use(const Device& device, const GpuReading& gpu) {
    const auto& running = gpu.condition.process_ids();
    auto& leftovers = leftovers_[device.key()];
    for (const auto pid : running) {
      if (gpu.should_be_idle) leftovers[pid] = gpu.began.steady;
    }
    // Beside a job's processes, only those that were there before it are known to be left over.
    std::erase_if(leftovers, [&](const auto& each) {
      return std::ranges::count(running, each.first) == 0 || each.second < gpu.last_late_job;
    });
    if (leftovers.empty()) {
      const auto use = gpu.should_be_idle ? use_by_others(gpu.condition, device.gpu) : std::nullopt;
      return use ? std::optional(*use + " outside any job") : std::nullopt;
    }
    std::vector<std::string> pids;
    for (const auto& [pid, seen_at] : leftovers) {
      if (pids.size() < max_named) pids.push_back(std::to_string(pid));
    }
    return fmt::format("{} using it outside any job (pid {})",
                       counted(leftovers.size(), "process is", "processes are"), join(pids, ", "));
  }

  /// When each was last seen outside any job, by device and process id.
  std::map<std::string, std::map<std::uint32_t, Clock::time_point>> leftovers_;
};

const SourceRegistration<LeftoverSource> leftover_source("leftover");

}  // namespace
}  // namespace preheat::daemon::health
