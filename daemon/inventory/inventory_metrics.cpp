#include "daemon/inventory/inventory_metrics.h"

#include "common/messages.h"

namespace preheat::daemon {
namespace {

void collect_peaks(const std::string& device, const v1::Peaks& peaks, Labels labels,
                   Scrape& scrape) {
  if (peaks.has_memory_bytes_per_second()) {
    scrape.gauge(device + "_peak_bytes_per_second", "Memory bandwidth from the clock and the bus.",
                 peaks.memory_bytes_per_second(), labels);
  }
  const auto flops = [&](const char* precision, double value) {
    labels["precision"] = precision;
    scrape.gauge(device + "_peak_flops_per_second", "Arithmetic rate from the clock and the units.",
                 value, labels);
  };
  if (peaks.has_fp32_flops_per_second()) flops("fp32", peaks.fp32_flops_per_second());
  if (peaks.has_fp64_flops_per_second()) flops("fp64", peaks.fp64_flops_per_second());
}

void collect_gpu(const v1::Gpu& gpu, Scrape& scrape) {
  const Labels key{{"uuid", gpu.uuid()}};
  scrape.gauge("preheat_gpu_info", "A GPU, MIG slice or partition that responded the last look.", 1,
               {{"uuid", gpu.uuid()},
                {"vendor", name_of(gpu.vendor())},
                {"model", gpu.model()},
                {"arch", gpu.arch()},
                {"driver", gpu.driver()},
                {"pci_address", gpu.pci_address()},
                {"parent_uuid", gpu.parent_uuid()}});
  if (gpu.has_compute_units()) {
    scrape.gauge("preheat_gpu_compute_units", "Compute units, or streaming multiprocessors.",
                 gpu.compute_units(), key);
  }
  if (gpu.has_memory_bytes()) {
    scrape.gauge("preheat_gpu_memory_bytes", "The size of the GPU's memory.",
                 static_cast<double>(gpu.memory_bytes()), key);
  }
  collect_peaks("preheat_gpu", gpu.peaks(), key, scrape);
}

}  // namespace

void collect_inventory(const NodeInventory& inventory, Scrape& scrape) {
  for (const auto& gpu : inventory.gpus) collect_gpu(gpu, scrape);
  if (const auto& cpu = inventory.cpu; !cpu.arch().empty()) {
    scrape.gauge("preheat_cpu_info", "The node's CPU.", 1,
                 {{"model", cpu.model()}, {"instruction_set", cpu.instruction_set()}});
    scrape.gauge("preheat_cpu_cores", "Physical cores.", cpu.compute_units());
    collect_peaks("preheat_cpu", cpu.peaks(), {}, scrape);
  }
  for (const auto& reading : inventory.readings) {
    const Labels source{{"source", reading.name}};
    scrape.gauge("preheat_inventory_success", "Whether the last look at the devices worked.",
                 reading.succeeded ? 1 : 0, source);
    scrape.gauge("preheat_inventory_duration_seconds", "How long the last look took.",
                 reading.seconds, source);
    scrape.gauge("preheat_inventory_timestamp_seconds", "When the last look ended.",
                 reading.finished_at_unix_seconds, source);
  }
  scrape.gauge("preheat_inventory_problems", "Devices and drivers that could not be read.",
               static_cast<double>(inventory.problems.size()));
}

}  // namespace preheat::daemon
