#include "client/doctor/finding.h"

#include <algorithm>

#include "common/table.h"
#include "common/text.h"

namespace preheat::client::doctor {
namespace {

Finding make(std::string_view topic, Finding::Outcome outcome, std::string_view detail,
             std::string_view fix) {
  Finding finding;
  finding.set_topic(std::string(topic));
  finding.set_outcome(outcome);
  finding.set_detail(printable(detail));
  finding.set_mend(printable(fix));
  return finding;
}

std::size_t count(const v1::DoctorReport& report, Finding::Outcome outcome) {
  return std::ranges::count(report.findings(), outcome, &Finding::outcome);
}

const char* describe(Finding::Outcome outcome) {
  switch (outcome) {
    case Finding::OK: return "ok";
    case Finding::FAULT: return "FAULT";
    case Finding::SKIPPED: return "skipped";
    default: return "could not tell";
  }
}

const char* describe(v1::DoctorReport::Role role) {
  switch (role) {
    case v1::DoctorReport::COMPUTE_NODE: return ", a compute node";
    case v1::DoctorReport::LOGIN_NODE: return ", not one of Slurm's compute nodes";
    case v1::DoctorReport::WITHOUT_SLURM: return ", without Slurm";
    default: return "";
  }
}

}  // namespace

Finding Topic::ok(std::string_view detail) const { return make(name, Finding::OK, detail, ""); }

Finding Topic::fault(std::string_view detail, std::string_view fix) const {
  return make(name, Finding::FAULT, detail, fix);
}

Finding Topic::skipped(std::string_view why) const { return make(name, Finding::SKIPPED, why, ""); }

Finding Topic::could_not_tell(std::string_view why, std::string_view fix) const {
  return make(name, Finding::COULD_NOT_TELL, why, fix);
}

ExitStatus exit_status_of(const v1::DoctorReport& report) {
  if (count(report, Finding::FAULT) > 0) return ExitStatus::finding;
  return count(report, Finding::COULD_NOT_TELL) > 0 ? ExitStatus::could_not_tell : ExitStatus::good;
}

std::string render(const v1::DoctorReport& report) {
  Table table;
  for (const auto& finding : report.findings()) {
    table.add({finding.topic(), describe(finding.outcome()), finding.detail()});
    if (!finding.mend().empty()) table.add({"", "", "-> " + finding.mend()});
  }
  const auto faults = count(report, Finding::FAULT);
  const auto inconclusive = count(report, Finding::COULD_NOT_TELL);
  return fmt::format("{}{}: {}{}\n\n{}", printable(report.node()), describe(report.role()),
                     faults == 0 ? "no fault found" : counted(faults, "fault"),
                     inconclusive == 0 ? "" : fmt::format(", and {} inconclusive", inconclusive),
                     table.render(2));
}

}  // namespace preheat::client::doctor
