/// Puts the jobs of many nodes together, and adds them up.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "preheat/v1/node_service.pb.h"

namespace preheat::client {

/// Names the groups that a job belongs to, each with the hits and misses that count there.
using JobGrouping = std::function<std::vector<v1::JobSummary::Tool>(const v1::JobSummary&)>;

/// All of a job's hits and misses, under this name.
[[nodiscard]] v1::JobSummary::Tool counts_of_job(const v1::JobSummary& job,
                                                 const std::string& name);

class JobCollector {
 public:
  /// `node` is the name in the host list, or empty to keep the node's own.
  void add(const std::string& node, v1::ListJobsResponse response);
  /// `grouping` may be empty.
  [[nodiscard]] v1::JobList list(const JobGrouping& grouping) const;

 private:
  /// By user and id.
  std::map<std::pair<std::uint32_t, std::string>, v1::JobSummary> jobs_;
  std::vector<std::string> truncated_nodes_;
};

}  // namespace preheat::client
