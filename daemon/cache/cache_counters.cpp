#include "daemon/cache/cache_counters.h"

#include <prometheus/counter.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>

namespace preheat::daemon::cache {
namespace {

using Counters = prometheus::Family<prometheus::Counter>;
using Histograms = prometheus::Family<prometheus::Histogram>;
using Buckets = prometheus::Histogram::BucketBoundaries;

Buckets short_times() { return {0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60}; }
Buckets long_times() { return {0.25, 0.5, 1, 2.5, 5, 10, 20, 40, 80, 160, 320, 640, 1800}; }

void add(Counters& family, const Labels& labels, std::uint64_t count) {
  family.Add(labels).Increment(static_cast<double>(count));
}

}  // namespace

struct CacheCounters::Families {
  prometheus::Registry registry;

  Counters& counters(const char* name, const char* help) {
    return prometheus::BuildCounter().Name(name).Help(help).Register(registry);
  }
  Histograms& histograms(const char* name, const char* help) {
    return prometheus::BuildHistogram().Name(name).Help(help).Register(registry);
  }

  Counters& hits = counters("preheat_jit_cache_hits_total", "Entries that existed and were read.");
  Counters& misses = counters("preheat_jit_cache_misses_total", "Entries that jobs wrote.");
  Counters& evictions = counters("preheat_jit_cache_evictions_total", "Entries that were evicted.");
  Counters& lost =
      counters("preheat_jit_cache_lost_events_total",
               "Times that file events overflowed or a directory could not be watched.");
  Counters& skipped = counters("preheat_store_skipped_packs_total",
                               "Packs that were damaged, unsafe or of an unknown version.");
  Counters& withheld =
      counters("preheat_store_withheld_entries_total",
               "Entries that were incomplete when it was their turn to be published.");
  Counters& abandoned = counters("preheat_store_abandoned_children_total",
                                 "Helpers that were left stuck in the shared store.");
  Counters& failures = counters("preheat_store_failures_total", "Operations that failed.");
  Counters& bytes = counters("preheat_store_bytes_total", "Bytes of packs that were moved.");
  Counters& entries = counters("preheat_store_entries_total", "Entries that were moved.");
  Counters& jobs = counters("preheat_jobs_total", "Jobs that have ended.");
  Counters& unmanaged = counters("preheat_jobs_unmanaged_total", "Jobs that got no caches.");
  Counters& estimated =
      counters("preheat_jobs_estimated_total", "Jobs that ended with an estimate of their saving.");
  Counters& saved = counters("preheat_job_saved_seconds_total",
                             "An estimate of the time that hits saved jobs on this node.");
  Counters& saved_gpu =
      counters("preheat_job_saved_gpu_seconds_total",
               "An estimate of the saved time, times the jobs' GPUs on this node.");
  Histograms& transfers =
      histograms("preheat_store_duration_seconds", "The time of operations on the shared store.");
  prometheus::Histogram& delay =
      histograms("preheat_job_delay_seconds", "How long preheat held up a job's start.")
          .Add({}, short_times());
  prometheus::Histogram& first_gpu_use = histograms("preheat_job_first_gpu_use_seconds",
                                                    "From a job's start to its first use of a GPU.")
                                             .Add({}, long_times());
  prometheus::Histogram& compile_span =
      histograms("preheat_job_compile_span_seconds",
                 "From a job's first write to a cache to its last.")
          .Add({}, long_times());
};

CacheCounters::CacheCounters(std::span<const internal::Tool> tools)
    : families_(std::make_unique<Families>()) {
  for (const auto& tool : tools) {
    const Labels labels{{"tool", tool.name()}};
    add(families_->evictions, labels, 0);
    if (tool.counted().empty()) continue;
    add(families_->hits, labels, 0);
    add(families_->misses, labels, 0);
  }
  // Prometheus sees no increase in a series that is born with its first event.
  for (const char* operation : {"restore", "publish", "compact"}) {
    const Labels labels{{"operation", operation}};
    add(families_->failures, labels, 0);
    add(families_->bytes, labels, 0);
    add(families_->entries, labels, 0);
    families_->transfers.Add(labels, short_times());
  }
  for (const char* reason :
       {"no_storage", "disk_full", "over_limit", "no_inventory", "keeper_failed", "daemon_away",
        "disabled", "rollout", "unreachable"}) {
    add(families_->unmanaged, {{"reason", reason}}, 0);
  }
  for (auto* family :
       {&families_->jobs, &families_->estimated, &families_->saved, &families_->saved_gpu})
    add(*family, {}, 0);
  count({});
}

CacheCounters::~CacheCounters() = default;

void CacheCounters::count(const internal::CacheActivity& activity) {
  auto& families = *families_;
  for (const auto& [tool, count] : activity.hits()) add(families.hits, {{"tool", tool}}, count);
  for (const auto& [tool, count] : activity.misses()) add(families.misses, {{"tool", tool}}, count);
  for (const auto& [tool, count] : activity.evictions()) {
    add(families.evictions, {{"tool", tool}}, count);
  }
  add(families.lost, {}, activity.lost_events());
  add(families.skipped, {}, activity.skipped_packs());
  add(families.withheld, {}, activity.withheld_entries());
  add(families.abandoned, {}, activity.abandoned_children());
  for (const auto& transfer : activity.transfers()) {
    const Labels labels{{"operation", transfer.operation()}};
    add(families.failures, labels, transfer.failed() ? 1 : 0);
    add(families.bytes, labels, transfer.bytes());
    add(families.entries, labels, transfer.entries());
    families.transfers.Add(labels, short_times()).Observe(transfer.seconds());
  }
}

void CacheCounters::count_unmanaged_job(const char* reason) {
  add(families_->unmanaged, {{"reason", reason}}, 1);
}

void CacheCounters::count_finished_job(const v1::Job& job) {
  add(families_->jobs, {}, 1);
  families_->delay.Observe(job.delay_seconds());
  const auto& activity = job.activity();
  if (activity.has_estimated_saving()) {
    add(families_->estimated, {}, 1);
    families_->saved.Add({}).Increment(activity.estimated_saving().seconds());
    families_->saved_gpu.Add({}).Increment(activity.estimated_saving().gpu_seconds());
  }
  if (activity.has_first_gpu_use_seconds()) {
    families_->first_gpu_use.Observe(activity.first_gpu_use_seconds());
  }
  if (activity.has_compile_span_seconds()) {
    families_->compile_span.Observe(activity.compile_span_seconds());
  }
}

void CacheCounters::collect(Scrape& scrape) const { scrape.add(families_->registry.Collect()); }

}  // namespace preheat::daemon::cache
