/// A list of jobs, or of their groups, as a table with a total.
#pragma once

#include <functional>
#include <string>

#include "preheat/v1/job.pb.h"

namespace preheat::client {

struct JobListStyle {
  /// The heading of the groups' column. Empty to list the jobs themselves.
  std::string grouped_by;
  /// "24.0 h".
  std::string period;
  std::function<std::string(std::uint32_t)> user_name;
};

[[nodiscard]] std::string render_job_list(const v1::JobList& list, const JobListStyle& style);

}  // namespace preheat::client
