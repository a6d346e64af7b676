/// The latest benchmark results, as metrics.
#pragma once

#include <map>
#include <string>
#include <utility>

#include "common/guarded.h"
#include "daemon/metrics/scrape.h"
#include "preheat/v1/bench.pb.h"

namespace preheat::daemon::runs {

class BenchMetrics {
 public:
  /// Replaces the last result of the same series, back end, precision and source, if it
  /// supersedes that one or has found a fault. A wrong answer removes the earlier figures.
  void show(const v1::BenchResult& result);
  void count_run(v1::Benchmark benchmark, const char* outcome);

  void collect(Scrape& scrape) const;

 private:
  struct Latest {
    std::map<Labels, v1::BenchResult> results;
    std::map<Labels, v1::BenchResult> startups;
    /// The operators' results only.
    std::map<std::pair<v1::Benchmark, std::string>, v1::BenchResult> by_backend;
    std::map<Labels, double> runs;
  };
  Guarded<Latest> latest_;
};

}  // namespace preheat::daemon::runs
