// Evidence from the GPUs' counts of uncorrected errors, and from their row remapping.
#include "common/text.h"
#include "daemon/health/causes.h"
#include "daemon/health/evidence_source.h"

namespace preheat::daemon::health {
namespace {

class MemorySource final : public EvidenceSource {
 public:
  MemorySource(const Config& /*config*/, const std::string& stored) {
    const auto boot_id = read_clocks().boot_id;
    if (!accepted_.ParseFromString(stored) || accepted_.boot_id() != boot_id) accepted_.Clear();
    accepted_.set_boot_id(boot_id);
  }

  std::vector<v1::Finding> read(const SourceQuery& query) override {
    return query.judge_gpus([&](const Device& device, const GpuReading& gpu) {
      const auto& uuid = device.physical_uuid();
      // Errors that the deep check itself provokes are not accepted with it.
      if (query.order.deep && query.measured.empty()) before_deep_check_[uuid] = gpu.condition;
      if (query.is_accepted(uuid)) accept(device, before_deep_check_[uuid]);
      const auto count = gpu.condition.uncorrected_errors();
      if (std::exchange(last_counts_[device.key()], count) < count) query.end_reuse(uuid);
      return findings_on(device, gpu.condition);
    });
  }

  void forget(std::span<const Device> devices, bool /*is_whole_node*/,
              const Reading& reading) override {
    for (const auto& device : devices) {
      if (const auto* gpu = reading.find(device)) accept(device, gpu->condition);
    }
  }

  void collect(const Reading& reading, std::span<const Device> gpus,
               Scrape& scrape) const override {
    for (const auto& device : gpus) {
      collect_gpu(reading.find(device)->condition, device.physical_uuid(), scrape);
    }
  }

  [[nodiscard]] std::string stored() const override {
    return accepted_.counts().empty() ? "" : accepted_.SerializeAsString();
  }

 private:
  void accept(const Device& device, const internal::GpuCondition& condition) {
    auto& counts = *accepted_.mutable_counts();
    counts[device.physical_uuid() + "/ecc"] = condition.uncorrected_errors();
    counts[device.physical_uuid() + "/xgmi"] = condition.xgmi_errors();
  }

  /// The errors beyond those that an operator has accepted. A count that has fallen was reset.
  std::uint64_t unaccepted(const std::string& key, std::uint64_t count) {
    auto& counts = *accepted_.mutable_counts();
    const auto accepted = counts.find(key);
    if (accepted == counts.end()) return count;
    if (count > 0 && count >= accepted->second) return count - accepted->second;
    counts.erase(accepted);
    return count;
  }

  std::vector<v1::Finding> findings_on(const Device& device,
                                       const internal::GpuCondition& condition) {
    std::vector<v1::Finding> findings;
    const auto needs_service = [&](bool is_so, const char* problem) {
      if (!is_so) return;
      findings.push_back(device.faulty(problem, v1::Fault::GPU_MEMORY, v1::Fault::SERVICE));
    };
    needs_service(condition.remap_failed(), "failed to remap a memory row");
    needs_service(condition.memory_unrepairable(), "has memory that cannot be repaired");
    needs_service(condition.sram_limit_exceeded(), "has more SRAM errors than its vendor allows");

    const auto& uuid = device.physical_uuid();
    // The driver has taken the bad memory out of use, and says that new work may start.
    const bool is_contained =
        condition.recovery() == internal::GpuCondition::NONE && condition.remap_pending();
    const auto errors = unaccepted(uuid + "/ecc", condition.uncorrected_errors());
    // amdgpu keeps its counts through a reset.
    const auto step = device.gpu.vendor() == v1::AMD ? v1::Fault::REBOOT : v1::Fault::RESET_GPU;
    if (errors > 0 && !is_contained) {
      findings.push_back(device.faulty("has " + counted(errors, "uncorrected ECC error"),
                                       v1::Fault::GPU_MEMORY, step));
    }
    if (const auto xgmi = unaccepted(uuid + "/xgmi", condition.xgmi_errors()); xgmi > 0) {
      findings.push_back(
          device.faulty("has " + counted(xgmi, "uncorrected XGMI error"), v1::Fault::NVLINK, step));
    }
    if (const auto causes = causes_in(condition).memory; findings.empty() && !causes.empty()) {
      findings.push_back(device.remark(causes));
    }
    return findings;
  }

  static void collect_gpu(const internal::GpuCondition& condition, const std::string& uuid,
                          Scrape& scrape) {
    const auto count_errors = [&](const char* kind, std::uint64_t count) {
      scrape.counter("preheat_gpu_ecc_errors_total", "ECC errors since the driver was loaded.",
                     static_cast<double>(count), {{"uuid", uuid}, {"kind", kind}});
    };
    if (condition.has_corrected_errors()) count_errors("corrected", condition.corrected_errors());
    if (condition.has_uncorrected_errors())
      count_errors("uncorrected", condition.uncorrected_errors());
    for (const auto& [kind, rows] : condition.remapped_rows()) {
      scrape.gauge("preheat_gpu_remapped_rows", "Memory rows that spare ones have replaced.", rows,
                   {{"uuid", uuid}, {"kind", kind}});
    }
    const Labels gpu{{"uuid", uuid}};
    if (condition.has_remap_pending()) {
      scrape.gauge("preheat_gpu_remap_pending", "Whether a row is remapped at the next reset.",
                   condition.remap_pending() ? 1 : 0, gpu);
    }
    if (condition.has_remap_failed()) {
      scrape.gauge("preheat_gpu_remap_failed", "Whether a row could not be remapped.",
                   condition.remap_failed() ? 1 : 0, gpu);
    }
    if (condition.has_xgmi_errors()) {
      scrape.counter("preheat_gpu_xgmi_errors_total", "Uncorrected errors on links between GPUs.",
                     static_cast<double>(condition.xgmi_errors()), gpu);
    }
  }

  v1::AcceptedErrors accepted_;
  /// Of uncorrected errors, by device.
  std::map<std::string, std::uint64_t> last_counts_;
  std::map<std::string, internal::GpuCondition> before_deep_check_;
};

const SourceRegistration<MemorySource> memory_source("memory");

}  // namespace
}  // namespace preheat::daemon::health
