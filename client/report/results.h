/// Queries on a node's stored results.
#pragma once

#include <algorithm>
#include <string>
#include <tuple>
#include <vector>

#include "preheat/v1/report.pb.h"

namespace preheat::client {

/// False for an absent figure, which reads as 0, and for an impossible one.
[[nodiscard]] inline bool is_measured(double figure) { return figure > 1e-12 && figure < 1e24; }

/// The upper one of an even number, so that one slow node of two is not the norm. 0 for none.
[[nodiscard]] double median_of(std::vector<double> values);

/// Figures can be compared when their kinds are equal.
struct Kind {
  /// "stencil".
  std::string name;
  /// The problem and the ranks.
  std::string setting;
  /// Empty for links, whose rates do not depend on it.
  std::string hardware;

  bool operator<(const Kind& other) const {
    return std::tie(name, setting, hardware) < std::tie(other.name, other.setting, other.hardware);
  }
};

[[nodiscard]] Kind kind_of(const v1::BenchResult& result);

/// The models that a result ran on, and on the CPU the threads of each rank.
[[nodiscard]] std::string describe_hardware(const v1::BenchResult& result);

/// Whether it is one node's result of a run on several.
[[nodiscard]] inline bool spans_nodes(const v1::BenchResult& result) {
  return result.share().nodes() > 1;
}

/// The results that say how the node is now: the newest of each benchmark on each back end, alone
/// and with other nodes. A fault in any other has been superseded by a later run.
[[nodiscard]] std::vector<const v1::BenchResult*> current_results(const v1::Report::Node& node);

/// Null when the node does not list it now.
[[nodiscard]] const v1::Gpu* find_gpu(const v1::NodeStatus& node, const std::string& uuid);

/// "2026-03-01".
[[nodiscard]] std::string day_of(const google::protobuf::Timestamp& moment);

/// Counts that are absent in all parts stay absent in the total.
void add_to(v1::ToolCache& total, const v1::ToolCache& part);

}  // namespace preheat::client
