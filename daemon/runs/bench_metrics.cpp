#include "daemon/runs/bench_metrics.h"

#include <set>

#include "common/benchmarks/summary.h"
#include "common/messages.h"

namespace preheat::daemon {
namespace {

Labels with(Labels labels, const std::string& name, const std::string& value) {
  labels[name] = value;
  return labels;
}

void collect_scenarios(const v1::BenchResult& result, Scrape& scrape) {
  for (const auto& scenario : result.scenarios()) {
    if (!scenario.has_seconds()) continue;
    Labels labels{{"scenario", name_of(scenario.kind())}};
    scrape.gauge("preheat_startup_scenario_compiled_modules",
                 "Modules that the start-up benchmark had to compile.", scenario.compiled_modules(),
                 labels);
    for (const auto& phase : scenario.phases()) {
      labels["phase"] = phase.phase();
      scrape.gauge("preheat_startup_scenario_seconds",
                   "A phase of the start-up benchmark, by how its workload was started.",
                   phase.seconds(), labels);
    }
  }
}

void collect_result(const Labels& labels, const v1::BenchResult& result, Scrape& scrape) {
  scrape.gauge("preheat_bench_verified", "Whether the last run's answer was right.",
               result.verified() ? 1 : 0, labels);
  scrape.gauge("preheat_bench_timestamp_seconds", "When the last run ended.",
               unix_seconds(result.finished_at()), labels);
  scrape.gauge("preheat_bench_ranks", "The last run's ranks.", result.ranks(), labels);
  if (!result.verified()) return;
  // A user could put any text into the names of phases, which become labels.
  if (!result.share().by_user()) collect_scenarios(result, scrape);
  if (result.has_throughput_bytes_per_second()) {
    scrape.gauge("preheat_bench_throughput_bytes_per_second",
                 "The last run's bytes over its median time.", result.throughput_bytes_per_second(),
                 labels);
  }
  if (const auto& survey = result.link_survey(); survey.has_typical()) {
    scrape.gauge("preheat_bench_link_latency_seconds", "The median latency of the node's links.",
                 survey.typical().latency_seconds(), labels);
    scrape.gauge("preheat_bench_link_faults", "Slow links of the node; 1 when all are slow.",
                 survey.faults_size(), labels);
  } else if (result.share().nodes() > 1 && result.has_seconds()) {
    scrape.gauge("preheat_bench_stragglers", "The node's ranks that held the last run up.",
                 result.stragglers_size(), labels);
  }
  if (result.has_seconds()) {
    scrape.gauge("preheat_bench_duration_seconds", "The median time of the last run's samples.",
                 result.seconds().median(), labels);
  }
  if (result.has_fraction_of_peak()) {
    scrape.gauge("preheat_bench_peak_ratio", "The last run's throughput over the devices' peak.",
                 result.fraction_of_peak(), labels);
  }
  if (result.has_cell_updates_per_second()) {
    scrape.gauge("preheat_bench_cell_updates_per_second",
                 "The last stencil's cells times its steps, over its median time.",
                 result.cell_updates_per_second(), labels);
  }
  if (result.has_limit() && v1::Limit::Bound_IsValid(result.limit().bound())) {
    scrape.gauge("preheat_bench_ceiling_ratio",
                 "How near the last run came to the ceiling that bound it.",
                 result.limit().fraction_of_ceiling(),
                 with(labels, "bound", name_of(result.limit().bound())));
  }
  if (result.has_spill()) {
    scrape.gauge("preheat_bench_spilled_bytes", "The last run's data that did not fit in the GPUs.",
                 static_cast<double>(result.spill().spilled_bytes()), labels);
  }
  if (result.spill().has_cost_seconds()) {
    scrape.gauge("preheat_bench_spill_cost_seconds",
                 "What spilling added to each of the last run's samples.",
                 result.spill().cost_seconds(), labels);
  }
}

void collect_roofline(const Labels& labels, const v1::Roofline& roofline, Scrape& scrape) {
  scrape.gauge("preheat_roofline_memory_bytes_per_second", "A copy's bytes, read plus written.",
               roofline.memory_bytes_per_second(), labels);
  for (const auto& [precision, rate] : {std::pair{"fp32", roofline.fp32_flops_per_second()},
                                        {"fp64", roofline.fp64_flops_per_second()}}) {
    scrape.gauge("preheat_roofline_flops_per_second", "Floating-point operations in multiply-adds.",
                 rate, with(labels, "precision", precision));
  }
  const auto transfers = [&](const char* partner, double inwards, double outwards) {
    for (const auto& [direction, rate] : {std::pair{"in", inwards}, {"out", outwards}}) {
      scrape.gauge("preheat_roofline_transfer_bytes_per_second", "Copies into and out of the GPU.",
                   rate, with(with(labels, "partner", partner), "direction", direction));
    }
  };
  for (const auto& [partner, link] :
       {std::pair{"pinned", &roofline.pinned()}, {"pageable", &roofline.pageable()}}) {
    if (link->to_device_bytes_per_second() == 0) continue;
    transfers(partner, link->to_device_bytes_per_second(), link->to_host_bytes_per_second());
  }
  if (!roofline.peers().empty()) {
    const auto slowest =
        std::ranges::min(roofline.peers(), {}, &v1::Roofline::Peer::to_peer_bytes_per_second);
    transfers("slowest_peer", slowest.from_peer_bytes_per_second(),
              slowest.to_peer_bytes_per_second());
  }
  const auto launch = [&](const char* way, double seconds) {
    scrape.gauge("preheat_roofline_launch_seconds", "The time for each of many empty kernels.",
                 seconds, with(labels, "launch", way));
  };
  launch("stream", roofline.stream_launch_seconds());
  if (roofline.has_graph_launch_seconds()) launch("graph", roofline.graph_launch_seconds());
}

/// The first rank on each device speaks for it.
void collect_rooflines(const Labels& labels, const v1::BenchResult& result, Scrape& scrape) {
  scrape.gauge("preheat_roofline_timestamp_seconds", "When the roofline was measured.",
               unix_seconds(result.finished_at()), labels);
  std::set<std::string> devices;
  for (const auto& rank : result.rank_reports()) {
    if (!rank.has_roofline() || !devices.insert(rank.gpu_uuid()).second) continue;
    collect_roofline(with(labels, "uuid", rank.gpu_uuid()), rank.roofline(), scrape);
  }
}

void collect_startup(Labels labels, const v1::BenchResult& result, Scrape& scrape) {
  scrape.gauge("preheat_startup_timestamp_seconds", "When the start-up phases were measured.",
               unix_seconds(result.finished_at()), labels);
  for (const auto& phase : result.startup()) {
    labels["phase"] = phase.phase();
    scrape.gauge("preheat_startup_seconds", "A phase of the last benchmark's start-up.",
                 phase.seconds(), labels);
  }
}

}  // namespace

void BenchMetrics::show(const v1::BenchResult& result) {
  const auto& request = result.request();
  const auto backend = name_of(request.backend());
  const bool by_user = result.share().by_user();
  const bool has_precision = request.precision() != v1::PRECISION_UNSPECIFIED;
  const auto latest = latest_.lock();
  latest->results[{{"benchmark", series_of(result)},
                   {"backend", backend},
                   {"precision", has_precision ? name_of(request.precision()) : "none"},
                   {"source", by_user ? "user" : "operator"}}] = result;
  if (!by_user && request.benchmark() == v1::ROOFLINE) {
    latest->rooflines[{{"backend", backend}}] = result;
  }
  if (!by_user && result.verified() && !result.startup().empty()) {
    latest->startups[{{"backend", backend}}] = result;
  }
}

void BenchMetrics::count_run(v1::Benchmark benchmark, const char* outcome) {
  ++latest_.lock()->runs[{{"benchmark", name_of(benchmark)}, {"outcome", outcome}}];
}

void BenchMetrics::collect(Scrape& scrape) const {
  const auto latest = latest_.lock();
  for (const auto& [labels, result] : latest->results) collect_result(labels, result, scrape);
  for (const auto& [labels, result] : latest->startups) collect_startup(labels, result, scrape);
  for (const auto& [labels, result] : latest->rooflines) collect_rooflines(labels, result, scrape);
  for (const auto& [labels, runs] : latest->runs) {
    scrape.counter("preheat_bench_runs_total", "Benchmark runs, by how they ended.", runs, labels);
  }
}

}  // namespace preheat::daemon
