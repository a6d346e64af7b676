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
  /// The setting without the problem's size, and that size. Kinds that differ only in it are a
  /// sweep.
  std::string other_settings;
  double bytes = 0;

  [[nodiscard]] auto sweep() const { return std::tuple(name, other_settings, hardware); }

  bool operator<(const Kind& other) const {
    return std::tie(name, other_settings, hardware, bytes, setting) <
           std::tie(other.name, other.other_settings, other.hardware, other.bytes, other.setting);
  }
};

[[nodiscard]] Kind kind_of(const v1::BenchResult& result);

/// The same without the number of nodes, and without what the run chose by itself.
[[nodiscard]] Kind kind_on_any_nodes(const v1::BenchResult& result);

/// "stencil: 512x512, 2 steps, fp32, 1 rank; NVIDIA H100".
[[nodiscard]] std::string describe_kind(const Kind& kind);

/// The models that a result ran on, and on the CPU the threads of each rank.
[[nodiscard]] std::string describe_hardware(const v1::BenchResult& result);

/// Whether it is one node's result of a run on several.
[[nodiscard]] inline bool spans_nodes(const v1::BenchResult& result) {
  return result.share().nodes() > 1;
}

/// The results that say how the node is now, newest first: all that no later run of the same
/// benchmark and back end, likewise alone or with other nodes, has superseded.
[[nodiscard]] std::vector<const v1::BenchResult*> current_results(const v1::Report::Node& node);

/// The same, oldest first. So the first of a benchmark is the one that tested most.
[[nodiscard]] std::vector<const v1::BenchResult*> fullest_results(const v1::Report::Node& node);

/// Null when the node does not list it now.
[[nodiscard]] const v1::Gpu* find_gpu(const v1::NodeStatus& node, const std::string& uuid);

/// "2026-03-01".
[[nodiscard]] std::string day_of(const google::protobuf::Timestamp& moment);

/// Counts that are absent in all parts stay absent in the total.
void add_to(v1::ToolCache& total, const v1::ToolCache& part);

}  // namespace preheat::client
