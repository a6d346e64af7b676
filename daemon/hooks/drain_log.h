/// Remembers what the hooks have done to this node in Slurm. It decides nothing: the hooks go by
/// Slurm's own state.
#pragma once

#include <map>
#include <optional>

#include "common/guarded.h"
#include "daemon/metrics/scrape.h"
#include "daemon/state/state.h"
#include "preheat/v1/node_service.pb.h"

namespace preheat::daemon {

[[nodiscard]] v1::DrainHistory updated_history(v1::DrainHistory history,
                                               const v1::RecordDrainRequest& report,
                                               const google::protobuf::Timestamp& now);

/// Thread-safe.
class DrainLog {
 public:
  explicit DrainLog(State& state);

  void record(const v1::RecordDrainRequest& report);
  /// Absent while there is nothing to tell.
  [[nodiscard]] std::optional<v1::DrainHistory> history() const;
  void collect(Scrape& scrape) const;

 private:
  struct Log {
    v1::DrainHistory history;
    std::map<v1::Fault::Cause, double> drains;
    double resumes = 0;
  };

  State& state_;
  Guarded<Log> log_;
  /// Keeps an older history from being stored over a newer one, without holding up a scrape.
  std::mutex recording_;
};

}  // namespace preheat::daemon
