#include "client/fleet/status_digest.h"

#include <algorithm>
#include <functional>
#include <map>

#include <fmt/core.h>

#include "client/fleet/folding.h"
#include "client/fleet/verdict_digest.h"
#include "common/messages.h"
#include "common/table.h"
#include "common/units.h"

namespace preheat::client {
namespace {

void add_devices(Table& table, const v1::NodeStatus& node) {
  std::map<std::string, int> kinds;
  for (const auto& gpu : node.gpus()) {
    ++kinds[fmt::format("{}, {}, {}, driver {}", gpu.model(), gpu.arch(),
                        format_bytes(gpu.memory_bytes()), gpu.driver())];
  }
  for (const auto& [kind, count] : kinds) table.add({"GPUs", fmt::format("{} x {}", count, kind)});
  if (kinds.empty()) table.add({"GPUs", "none"});
  const auto& cpu = node.cpu();
  if (cpu.arch().empty()) return;
  // Firmware reserves a little more on one node than on the next.
  const auto gibibytes = (cpu.memory_bytes() + gibibyte / 2) / gibibyte;
  table.add({"CPU", fmt::format("{}, {}, {} GiB", cpu.model(), counted(cpu.compute_units(), "core"),
                                gibibytes)});
}

std::string describe_caches(const v1::CachePlacement& cache) {
  if (!cache.unmanaged_reason().empty()) return "not managed: " + cache.unmanaged_reason();
  const auto has_kind = !cache.candidates().empty() &&
                        cache.candidates(0).kind() != v1::StorageCandidate::KIND_UNSPECIFIED;
  return fmt::format(
      "on {}, {}", has_kind ? name_of(cache.candidates(0).kind()) : "local storage",
      cache.shared_store().empty() ? "not shared" : "shared through " + cache.shared_store());
}

NodeText digest_of(const v1::NodeStatus& node) {
  Table table;
  for (const auto& problem : node.problems()) table.add({"Problem", problem});
  table.add({"Verdict", node.has_verdict() ? describe_verdict(node.verdict()) : "none yet"});
  for (const auto& part : node.disabled()) table.add({"Disabled", part});
  add_devices(table, node);
  table.add({"Caches", describe_caches(node.cache())});
  table.add({"preheatd", node.version()});
  const bool needs_care = !node.problems().empty() || !node.cache().unmanaged_reason().empty();
  return {node.name(), table.render(), std::max(severity_of(node.verdict()), needs_care ? 1 : 0)};
}

}  // namespace

std::string render_fleet_status(const v1::FleetStatus& fleet) {
  std::vector<NodeText> digests;
  std::size_t gpus = 0;
  std::size_t jobs = 0;
  for (const auto& node : fleet.nodes()) {
    digests.push_back(digest_of(node));
    gpus += node.gpus_size();
    jobs += node.running_jobs();
  }
  const auto errors = std::ranges::count_if(fleet.unanswered(), std::not_fn(is_silent));
  return render_unanswered({fleet.unanswered().begin(), fleet.unanswered().end()}) +
         render_folded(digests) +
         fmt::format("{} of {} responded{}: {}, {} running\n", digests.size() + errors,
                     counted(digests.size() + fleet.unanswered_size(), "node"),
                     errors > 0 ? fmt::format(", {} with an error", errors) : "",
                     counted(gpus, "GPU"), counted(jobs, "job"));
}

}  // namespace preheat::client
