// Evidence from the GPUs' NVLinks.
#include "common/text.h"
#include "daemon/health/evidence_source.h"
#include "daemon/health/link_history.h"

namespace preheat::daemon::health {
namespace {

class NvlinkSource final : public EvidenceSource {
 public:
  NvlinkSource(const Config& config, const std::string& stored) : config_(config.check) {
    if (!records_.ParseFromString(stored)) records_.Clear();
  }

  std::vector<v1::Finding> read(const SourceQuery& query) override {
    if (!query.all.empty()) {
      erase_links([&](const auto& uuid) {
        return std::ranges::count(query.all, uuid, &Device::physical_uuid) == 0;
      });
    }
    const bool has_partitions = std::ranges::any_of(query.all, &Device::is_partition);
    return query.judge_gpus([&](const Device& device, const GpuReading& gpu) {
      // MIG turns a GPU's links off, and without a switch also the far ends of them.
      const bool is_direct = gpu.condition.fabric() == internal::GpuCondition::FABRIC_UNSPECIFIED;
      if (has_partitions && is_direct) return std::vector<v1::Finding>();
      return findings_on(device, gpu, query.is_accepted(device.key()));
    });
  }

  void forget(std::span<const Device> devices, bool /*is_whole_node*/,
              const Reading& reading) override {
    erase_links(
        [&](const auto& uuid) { return std::ranges::count(devices, uuid, &Device::key) > 0; });
    for (const auto& device : devices) {
      const auto* gpu = reading.find(device);
      if (gpu == nullptr) continue;
      for (const auto& link : gpu->condition.nvlinks())
        accept_link(records_, key_of(device, link), link);
    }
  }

  void collect(const Reading& reading, std::span<const Device> gpus,
               Scrape& scrape) const override {
    for (const auto& device : gpus) {
      std::map<std::string, double> links{{"up", 0}, {"down", 0}};
      std::map<std::string, double> errors;
      for (const auto& link : reading.find(device)->condition.nvlinks()) {
        const auto record = records_.links().find(key_of(device, link));
        if (record == records_.links().end()) continue;
        ++links[link.is_up() ? "up" : "down"];
        for (const auto& [name, counter] : record->second.counters()) {
          errors[name] += static_cast<double>(counter.value());
        }
      }
      if (links["up"] + links["down"] == 0) continue;
      for (const auto& [state, count] : links) {
        scrape.gauge("preheat_gpu_nvlinks", "NVLinks that have ever been up.", count,
                     {{"uuid", device.key()}, {"state", state}});
      }
      for (const auto& [name, count] : errors) {
        scrape.counter("preheat_gpu_nvlink_errors_total", "Errors on all of the GPU's NVLinks.",
                       count, {{"uuid", device.key()}, {"counter", name}});
      }
    }
  }

  [[nodiscard]] std::string stored() const override { return records_.SerializeAsString(); }

 private:
  static std::string key_of(const Device& device, const internal::LinkState& link) {
    return device.key() + "/" + link.id();
  }

  /// `is_chosen` is given the UUID of a link's GPU.
  void erase_links(const std::function<bool(const std::string&)>& is_chosen) {
    auto& links = *records_.mutable_links();
    for (auto link = links.begin(); link != links.end();) {
      const auto uuid = link->first.substr(0, link->first.rfind('/'));
      link = is_chosen(uuid) ? links.erase(link) : std::next(link);
    }
  }

  std::vector<v1::Finding> findings_on(const Device& device, const GpuReading& gpu,
                                       bool is_accepted) {
    std::vector links(gpu.condition.nvlinks().begin(), gpu.condition.nvlinks().end());
    for (auto& link : links) link.set_kind("nvlink");
    const auto now = gpu.began.wall.seconds();
    std::vector<std::string> problems;
    for (const auto& link : links) {
      const auto key = key_of(device, link);
      const auto* record = record_link(records_, key, link, now);
      if (record == nullptr) continue;
      if (is_accepted) {
        for (auto& [name, counter] : *records_.mutable_links()->at(key).mutable_counters()) {
          counter.clear_increases();
        }
      }
      if (const auto problem = link_problem(link, *record, siblings_rate(link, links), now)) {
        problems.push_back(fmt::format("link {} {}", link.id(), problem->text));
      }
    }
    if (problems.empty()) return {};
    auto text = problems.front();
    if (problems.size() > 1)
      text +=
          fmt::format(", and {} faulty", counted(problems.size() - 1, "other is", "others are"));
    if (is_booting(config_)) {
      return {device.finding(v1::COULD_NOT_TELL, "may still be starting its NVLinks: " + text)};
    }
    return {device.faulty("has an NVLink fault: " + text, v1::Fault::NVLINK, v1::Fault::RESET_GPU)};
  }

  const CheckConfig& config_;
  v1::LinkRecords records_;
};

const SourceRegistration<NvlinkSource> nvlink_source("nvlink");

}  // namespace
}  // namespace preheat::daemon::health
