/// Cuts a node's history to a period.
#pragma once

#include "common/benchmarks/node_result.h"
#include "common/messages.h"
#include "preheat/v1/node_service.pb.h"

namespace preheat {

constexpr int default_history_rows = 20;
constexpr std::uint32_t max_history_rows = 1000;

/// Keeps what finished within so many seconds up to now, or everything for 0.
inline void keep_recent(v1::ListHistoryResponse& history, double seconds) {
  if (!(seconds > 0)) return;
  const auto is_recent = [start = unix_seconds(timestamp_now()) - seconds](const auto& entry) {
    return unix_seconds(entry.finished_at()) >= start;
  };
  keep_if(*history.mutable_results(), is_recent);
  keep_if(*history.mutable_verdicts(), is_recent);
}

}  // namespace preheat
