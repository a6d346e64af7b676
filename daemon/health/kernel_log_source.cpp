// Evidence from the kernel's log: Xids, SXids and amdgpu's errors.
#include <set>

#include "common/messages.h"
#include "daemon/base/log.h"
#include "daemon/health/error_history.h"
#include "daemon/health/evidence_source.h"
#include "daemon/health/kernel_errors.h"

namespace preheat::daemon::health {
namespace {

class KernelLogSource final : public EvidenceSource {
  using Entry = v1::KernelError;

 public:
  KernelLogSource(const Config& config, const std::string& stored)
      : config_(config), log_(config.kernel_log) {
    const auto boot_id = read_clocks().boot_id;
    if (!record_.ParseFromString(stored) || record_.boot_id() != boot_id ||
        record_.file_id().empty() || config.kernel_log.empty()) {
      record_.Clear();
    }
    record_.set_boot_id(boot_id);
  }

  Heard listen(Deadline deadline) override {
    if (config_.kernel_log.empty()) return {};
    bool has_more = false;
    try {
      has_more = log_.read(record_, deadline, [&](const KernelMessage& message) {
        const auto error = parse_kernel_error(message.text);
        if (!error) return;
        add_occurrence(record_, *error, message, config_.kernel_errors);
        if (handling(*error) != Entry::IGNORE) with_news_.insert(error->pci_address());
      });
      failure_.clear();
    } catch (const std::exception& error) {
      if (failure_.empty()) log_warning("{}; errors in the kernel's log go unseen", error.what());
      failure_ = error.what();
    }
    return {.has_news = !with_news_.empty(), .has_more = has_more};
  }

  std::vector<v1::Finding> read(const SourceQuery& query) override {
    for (const auto& device : query.all) {
      if (with_news_.contains(address_of(device))) query.end_reuse(device.key());
    }
    with_news_.clear();
    std::vector<const Entry*> open;
    for (auto& error : *record_.mutable_errors()) {
      update(error, query);
      if (error.has_open_since() && handling(error) >= Entry::RESET) open.push_back(&error);
    }
    // The first gives the reason, and the driver's advice says less than the error that led to it.
    std::ranges::stable_sort(open, std::greater(), [&](const Entry* error) {
      return std::pair(error->code() != recovery_xid, handling(*error));
    });
    std::vector<v1::Finding> findings;
    for (const auto* error : open) {
      if (error->source() == Entry::SXID && !error->unconfirmed())
        findings.push_back(switch_finding(*error));
      for (const auto& device : query.devices) {
        if (is_on(*error, device)) findings.push_back(finding_on(device, *error));
      }
    }
    return findings;
  }

  void add_incidents(const JobPeriod& job, std::vector<Incident>& incidents) const override {
    for (const auto& error : record_.errors()) {
      const auto burst = std::ranges::find_if(error.bursts(), [&](const Entry::Burst& each) {
        return job.includes(each.first_at()) || job.includes(each.last_at());
      });
      if (burst == error.bursts().end() || handling(error) == Entry::IGNORE) continue;
      const auto& time = job.includes(burst->first_at()) ? burst->first_at() : burst->last_at();
      if (error.source() == Entry::SXID)
        incidents.push_back(incident_on(switch_of(error), error, time));
      for (const auto& device : job.gpus) {
        if (is_on(error, device)) incidents.push_back(incident_on(device, error, time));
      }
    }
    if (!failure_.empty()) {
      incidents.push_back(
          {job.started_at, "the kernel's log cannot be read, so its errors went unseen"});
    }
  }

  void forget(std::span<const Device> devices, bool is_whole_node,
              const Reading& /*reading*/) override {
    for (auto& error : *record_.mutable_errors()) {
      const auto has_it = [&](const Device& device) { return is_on(error, device); };
      if (is_whole_node || std::ranges::any_of(devices, has_it)) close_error(error);
    }
  }

  void collect(const Reading& /*reading*/, std::span<const Device> /*gpus*/,
               Scrape& scrape) const override {
    if (config_.kernel_log.empty()) return;
    scrape.gauge("preheat_kernel_log_readable", "Whether the kernel's log can be read.",
                 failure_.empty() ? 1 : 0);
    scrape.counter("preheat_kernel_log_lost_records_total", "Records that were overwritten unread.",
                   static_cast<double>(log_.lost_records()));
    std::map<std::tuple<Entry::Source, std::string, std::string>, double> counts;
    for (const auto& error : record_.errors()) {
      const auto& device = error.uuid().empty() ? error.pci_address() : error.uuid();
      counts[{error.source(), device, error.code()}] += static_cast<double>(error.count());
    }
    for (const auto& [key, count] : counts) {
      const auto& [source, device, code] = key;
      if (source == Entry::XID) {
        scrape.counter("preheat_gpu_xid_errors_total", "Xids since the boot.", count,
                       {{"uuid", device}, {"xid", code}});
      } else if (source == Entry::SXID) {
        scrape.counter("preheat_nvswitch_sxid_errors_total", "SXids since the boot.", count,
                       {{"pci_address", device}, {"sxid", code}});
      } else {
        scrape.counter("preheat_gpu_amdgpu_errors_total", "amdgpu's errors since the boot.", count,
                       {{"uuid", device}, {"error", code}});
      }
    }
  }

  [[nodiscard]] std::string stored() const override {
    return record_.file_id().empty() ? "" : record_.SerializeAsString();
  }

 private:
  [[nodiscard]] Entry::Class handling(const Entry& error) const {
    return class_of(error, config_.kernel_errors);
  }

  /// Without the function, as in the log.
  static std::string address_of(const Device& device) {
    const auto& address = device.gpu.pci_address();
    return address.substr(0, address.find('.'));
  }

  static bool is_on(const Entry& error, const Device& device) {
    return error.source() != Entry::SXID && error.pci_address() == address_of(device);
  }

  static Device switch_of(const Entry& error) {
    return {.name = "NVSwitch " + error.pci_address()};
  }

  /// Confirms or closes an error by the driver's view, and by what this check has measured.
  void update(Entry& error, const SourceQuery& query) const {
    const auto gpu =
        std::ranges::find_if(query.all, [&](const auto& each) { return is_on(error, each); });
    if (gpu != query.all.end()) {
      const bool is_replaced = !error.uuid().empty() && error.uuid() != gpu->physical_uuid();
      if (is_replaced) close_error(error);
      error.set_uuid(gpu->physical_uuid());
      const auto* reading = query.reading.find(*gpu);
      if (reading != nullptr && error.has_open_since() &&
          !has_newer_advice(record_, error.pci_address(), *reading)) {
        apply_reading(error, handling(error), *reading);
      }
      const auto measured = std::ranges::find(query.measured, gpu->key(), &v1::Finding::uuid);
      if (measured != query.measured.end() && measured->blame() == v1::HARDWARE)
        error.clear_unconfirmed();
    }
    // A switch's error has no UUID, so it takes every GPU to pass.
    const bool is_earlier = unix_seconds(last_seen_at(error)) <= unix_seconds(query.measured_at);
    const bool has_passed =
        error.unconfirmed() ? query.has_passed(error.uuid()) : query.is_accepted(error.uuid());
    if (is_earlier && has_passed) close_error(error);
  }

  [[nodiscard]] v1::Finding finding_on(const Device& device, const Entry& error) const {
    if (error.unconfirmed()) {
      const auto cause = describe_error(error) + " was logged before preheat first read the log";
      return device.remark({&cause, 1});
    }
    const auto level = handling(error);
    const auto step = level == Entry::SERVICE  ? v1::Fault::SERVICE
                      : level == Entry::REBOOT ? v1::Fault::REBOOT
                                               : v1::Fault::RESET_GPU;
    auto finding = device.faulty("logged " + describe_error(error), cause_of(error), step);
    *finding.mutable_faults(0)->mutable_first_seen_at() = error.open_since();
    finding.mutable_faults(0)->set_resume_by_hand(level == Entry::SERVICE);
    return finding;
  }

  [[nodiscard]] v1::Finding switch_finding(const Entry& error) const {
    auto finding = finding_on(switch_of(error), error);
    finding.mutable_component()->set_kind(v1::Component::LINK);
    finding.mutable_component()->set_id("nvswitch/" + error.pci_address());
    return finding;
  }

  [[nodiscard]] Incident incident_on(const Device& device, const Entry& error,
                                     const google::protobuf::Timestamp& time) const {
    Incident incident{time, device.finding(v1::FAULTY, "logged " + describe_error(error)).reason()};
    const auto level = handling(error);
    // The log names the physical GPU, whose other partitions belong to other jobs.
    if (device.is_partition() && level <= Entry::CONTAINED) {
      incident.text += ", perhaps for another partition";
    } else if (level >= Entry::APPLICATION) {
      incident.culprit =
          level == Entry::APPLICATION ? v1::Diagnosis::APPLICATION : v1::Diagnosis::NODE;
    }
    return incident;
  }

  const Config& config_;
  KernelLog log_;
  v1::KernelLogRecord record_;
  /// The addresses with errors since the last read().
  std::set<std::string> with_news_;
  /// Why the log cannot be read. Empty when it can.
  std::string failure_;
};

const SourceRegistration<KernelLogSource> kernel_log_source("kernel_log");

}  // namespace
}  // namespace preheat::daemon::health
