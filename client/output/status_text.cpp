#include "client/output/status_text.h"

#include <algorithm>

#include <fmt/core.h>

#include "common/checks/summary.h"
#include "common/inventory/order.h"
#include "common/messages.h"
#include "common/table.h"
#include "common/units.h"

namespace preheat::client {
namespace {

std::string or_dash(const std::string& text) { return text.empty() ? "-" : text; }

/// A figure that is absent reads as 0, and is shown as a dash.
std::string rate(double value, std::string_view unit) {
  return value > 0 ? format_rate(value, unit) : "-";
}

std::string render_devices(const v1::NodeStatus& node) {
  Table table({"DEVICE", "MODEL", "ARCH", "UNITS", "MEMORY", "BANDWIDTH", "FP32", "FP64", "NUMA",
               "DRIVER", "UUID"});
  const auto add = [&](const std::string& name, const auto& device, std::vector<std::string> last) {
    const auto& peaks = device.peaks();
    last.insert(last.begin(),
                {name, device.model(), or_dash(device.arch()),
                 device.compute_units() > 0 ? std::to_string(device.compute_units()) : "-",
                 device.memory_bytes() > 0 ? format_bytes(device.memory_bytes()) : "-",
                 rate(peaks.memory_bytes_per_second(), "B/s"),
                 rate(peaks.fp32_flops_per_second(), "FLOP/s"),
                 rate(peaks.fp64_flops_per_second(), "FLOP/s")});
    table.add(std::move(last));
  };
  std::vector gpus(node.gpus().begin(), node.gpus().end());
  std::ranges::stable_sort(gpus, {}, device_file_order);
  int index = 0;
  for (const auto& gpu : gpus) {
    add(fmt::format("GPU {}", index++), gpu,
        {gpu.has_numa_node() ? std::to_string(gpu.numa_node()) : "-", or_dash(gpu.driver()),
         gpu.uuid()});
  }
  if (!node.cpu().arch().empty()) add("CPU", node.cpu(), {"-", "-", "-"});
  return table.render(2);
}

std::string render_verdict(const v1::NodeStatus& node) {
  if (!node.has_verdict()) return "Verdict: none yet; preheat check makes one\n";
  const auto& verdict = node.verdict();
  return fmt::format("Verdict: {} at {}: {}\n", describe_outcome(verdict.outcome()),
                     format_time(verdict.finished_at()), headline(verdict));
}

std::string render_cache(const v1::CachePlacement& cache) {
  Table facts;
  if (!cache.unmanaged_reason().empty()) facts.add({"Not managed:", cache.unmanaged_reason()});
  if (!cache.directory().empty()) {
    facts.add({"Path:", fmt::format("{} -> {}", cache.path(), cache.directory())});
    facts.add({"Used:", fmt::format("{} of {}, {} of {} files", format_bytes(cache.used().bytes()),
                                    format_bytes(cache.limit().bytes()), cache.used().inodes(),
                                    cache.limit().inodes())});
  }
  facts.add({"Platform:", or_dash(cache.platform())});
  facts.add({"Shared store:", cache.shared_store().empty() ? "off" : cache.shared_store()});

  Table candidates({"STORAGE", "KIND", "FREE", "WRITES", "OUTCOME"});
  for (const auto& candidate : cache.candidates()) {
    const auto* outcome = candidate.chosen()     ? "chosen"
                          : candidate.suitable() ? "passed over"
                                                 : "unsuitable";
    candidates.add(
        {candidate.directory(),
         candidate.kind() == v1::StorageCandidate::KIND_UNSPECIFIED
             ? or_dash(candidate.file_system())
             : fmt::format("{} ({})", name_of(candidate.kind()), candidate.file_system()),
         candidate.has_free_bytes() ? format_bytes(candidate.free_bytes()) : "-",
         rate(candidate.write_bytes_per_second(), "B/s"),
         fmt::format("{}: {}", outcome, candidate.reason())});
  }
  return facts.render(2) + "\n" + candidates.render(2);
}

}  // namespace

std::string render_status(const v1::NodeStatus& node) {
  auto text = printable(fmt::format(
                  "{}: preheatd {}, {}, {} running, metrics {}", node.name(), node.version(),
                  node.gpus().empty() ? "no GPU" : counted(node.gpus_size(), "GPU"),
                  counted(node.running_jobs(), "job"),
                  node.metrics_address().empty() ? "off" : "on " + node.metrics_address())) +
              "\n";
  if (!node.disabled().empty()) {
    text += fmt::format(
        "Disabled: {}\n",
        printable(join(std::vector(node.disabled().begin(), node.disabled().end()), ", ")));
  }
  for (const auto& problem : node.problems())
    text += fmt::format("Problem: {}\n", printable(problem));
  text += render_verdict(node);
  return text + "\nDevices\n" + render_devices(node) + "\nCaches\n" + render_cache(node.cache());
}

}  // namespace preheat::client
