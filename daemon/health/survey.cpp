#include "daemon/health/survey.h"

#include <algorithm>

#include "common/error.h"
#include "common/messages.h"
#include "daemon/base/children.h"

namespace preheat::daemon {
namespace {

/// Why an absent GPU would prove nothing. Empty when the inventory can be trusted.
std::string blindness_of(const NodeInventory& inventory, const Config& config) {
  const bool all_answered = inventory.readings.size() >= 2 &&
                            std::ranges::all_of(inventory.readings, &SourceReading::succeeded);
  if (!all_answered) return join(inventory.problems, "; ");
  const auto& unlisted = inventory.unlisted;
  const bool nvml_saw_some =
      unlisted.silent() + unlisted.hidden() + unlisted.undivided_size() > 0 ||
      std::ranges::count(inventory.gpus, v1::NVIDIA, &v1::Gpu::vendor) > 0;
  std::error_code ignored;
  if (nvml_saw_some || !fs::exists(config.sysfs / "module/nvidia", ignored)) return "";
  return fmt::format("the NVIDIA driver is loaded, but {} is not found or shows no GPU",
                     config.inventory.nvml_library);
}

/// A daemon that was started inside a job has only that job's GPUs.
std::vector<std::string> own_gpu_names() {
  v1::GpuAssignment own;
  for (const auto& [name, value] : child_environment()) {
    if (name.ends_with("_VISIBLE_DEVICES") && !value.empty()) own.set_visible_devices(value);
  }
  return gpu_names(own);
}

}  // namespace

v1::Finding could_not_tell(const std::string& why) {
  auto finding =
      Subject{.name = "GPUs"}.finding(v1::COULD_NOT_TELL, "could not be checked: " + why);
  *finding.mutable_found_at() = timestamp_now();
  return finding;
}

Survey survey_node(const CheckOrder& order, const NodeInventory& inventory,
                   std::vector<v1::Gpu> roster, const Config& config) {
  if (const auto blindness = blindness_of(inventory, config); !blindness.empty()) {
    return {.findings = {could_not_tell(blindness)}};
  }
  Survey survey{.lineup = line_up({inventory.gpus, inventory.unlisted, std::move(roster),
                                   order.gpus.gres_count()},
                                  config.check)};
  auto& lineup = *survey.lineup;
  for (auto& finding : lineup.absences) *finding.mutable_found_at() = timestamp_now();
  survey.findings = lineup.absences;

  auto names = gpu_names(order.gpus);
  const bool is_named_by_operator = order.job_id.empty() && !names.empty();
  if (names.empty()) names = own_gpu_names();
  try {
    const auto naming = order.job_id.empty() ? Naming::operator_given : Naming::slurm;
    survey.subjects =
        names.empty() ? lineup.gpus : select_gpus(names, naming, lineup, config.check);
  } catch (const Error& error) {
    if (is_named_by_operator) survey.refusal = error.what();
    survey.findings.push_back(could_not_tell(error.what()));
  }
  std::erase_if(survey.subjects, [](const Subject& subject) { return !subject.is_present; });
  if (!survey.subjects.empty() || !survey.findings.empty()) return survey;
  if (inventory.unlisted.hidden() + inventory.unlisted.undivided_size() > 0) {
    survey.findings.push_back(could_not_tell("each is hidden, or in MIG mode without slices"));
  } else {
    survey.subjects.push_back(cpu_subject(inventory.cpu));
  }
  return survey;
}

}  // namespace preheat::daemon
