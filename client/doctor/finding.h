/// The doctor's findings, their text form, and the exit status that they give.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/error.h"
#include "preheat/v1/doctor.pb.h"

namespace preheat::client::doctor {

using Finding = v1::DoctorFinding;
using Findings = std::vector<Finding>;

/// Makes the findings on one topic. Control characters in their text are replaced.
struct Topic {
  std::string_view name;

  [[nodiscard]] Finding ok(std::string_view detail) const;
  [[nodiscard]] Finding fault(std::string_view detail, std::string_view fix) const;
  [[nodiscard]] Finding skipped(std::string_view why) const;
  [[nodiscard]] Finding could_not_tell(std::string_view why, std::string_view fix = "") const;
};

/// A fault takes precedence over a finding that is inconclusive.
[[nodiscard]] ExitStatus exit_status_of(const v1::DoctorReport& report);
[[nodiscard]] std::string render(const v1::DoctorReport& report);

}  // namespace preheat::client::doctor
