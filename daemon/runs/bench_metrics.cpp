#include "daemon/runs/bench_metrics.h"

#include "common/benchmarks/comparison.h"
#include "common/benchmarks/summary.h"
#include "common/messages.h"

namespace preheat::daemon::runs {
namespace {

AddGauge gauges_of(Scrape& scrape) {
  return [&](const std::string& name, const char* help, double value, const Labels& labels) {
    scrape.gauge(name, help, value, labels);
  };
}

void collect_result(const Labels& labels, const v1::BenchResult& result, Scrape& scrape) {
  scrape.gauge("preheat_bench_verified", "Whether the last run's answer was right.",
               result.verified() ? 1 : 0, labels);
  scrape.gauge("preheat_bench_timestamp_seconds", "When the last run ended.",
               unix_seconds(result.finished_at()), labels);
  scrape.gauge("preheat_bench_ranks", "The last run's ranks.", result.ranks(), labels);
  if (!result.verified()) return;
  definition_of(result.request()).export_series(result, labels, gauges_of(scrape));
  if (result.has_throughput_bytes_per_second()) {
    scrape.gauge("preheat_bench_throughput_bytes_per_second",
                 "The last run's bytes over its median time.", result.throughput_bytes_per_second(),
                 labels);
  }
  if (result.share().nodes() > 1 && result.has_seconds()) {
    scrape.gauge("preheat_bench_stragglers", "The node's ranks that slowed the last run down.",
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
  if (result.has_limit() && v1::Limit::Bound_IsValid(result.limit().bound())) {
    scrape.gauge("preheat_bench_ceiling_ratio",
                 "How near the last run came to the ceiling that bound it.",
                 result.limit().fraction_of_ceiling(),
                 with_label(labels, "bound", name_of(result.limit().bound())));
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

void collect_startup(Labels labels, const v1::BenchResult& result, Scrape& scrape) {
  scrape.gauge("preheat_startup_timestamp_seconds", "When the start-up phases were measured.",
               unix_seconds(result.finished_at()), labels);
  for (const auto& phase : result.startup()) {
    labels["phase"] = phase.phase();
    scrape.gauge("preheat_startup_seconds", "A phase of the last benchmark's start-up.",
                 phase.seconds(), labels);
  }
}

template <typename Key>
void show_in(std::map<Key, v1::BenchResult>& shown, const Key& key, const v1::BenchResult& result) {
  const auto [place, is_first] = shown.try_emplace(key, result);
  const bool has_fault =
      !result.verified() || !definition_of(result.request()).findings(result).empty();
  if (!is_first && (has_fault || supersedes(result, place->second))) place->second = result;
}

}  // namespace

void BenchMetrics::show(const v1::BenchResult& result) {
  const auto& request = result.request();
  const auto backend = name_of(request.backend());
  const bool by_user = result.share().by_user();
  const bool has_precision = request.precision() != v1::PRECISION_UNSPECIFIED;
  const auto latest = latest_.lock();
  show_in(latest->results,
          {{"benchmark", series_of(result)},
           {"backend", backend},
           {"precision", has_precision ? name_of(request.precision()) : "none"},
           {"source", by_user ? "user" : "operator"}},
          result);
  if (!by_user) show_in(latest->by_backend, {request.benchmark(), backend}, result);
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
  for (const auto& [key, result] : latest->by_backend) {
    definition_of(key.first).export_backend(result, {{"backend", key.second}}, gauges_of(scrape));
  }
  for (const auto& [labels, runs] : latest->runs) {
    scrape.counter("preheat_bench_runs_total", "Benchmark runs, by how they ended.", runs, labels);
  }
}

}  // namespace preheat::daemon::runs
