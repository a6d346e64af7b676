#include "daemon/health/device.h"

#include <fmt/core.h>

#include "common/messages.h"
#include "common/text.h"
#include "daemon/health/faults.h"

namespace preheat::daemon::health {

std::string Device::kind() const {
  return fmt::format("{}/{}/{}", gpu.model(), gpu.compute_units(),
                     is_partition() ? gpu.memory_bytes() >> 30 : 0);
}

v1::Finding Device::finding(v1::Outcome outcome, std::string_view problem, v1::Blame blame) const {
  v1::Finding finding;
  finding.set_device(name);
  finding.set_uuid(gpu.uuid());
  finding.set_model(gpu.model());
  finding.set_outcome(outcome);
  finding.set_blame(blame);
  if (problem.empty()) return finding;
  const auto address = gpu.pci_address().empty() ? "" : fmt::format(" ({})", gpu.pci_address());
  finding.set_reason(printable(fmt::format("{}{} {}", name, address, problem), 400));
  return finding;
}

v1::Finding Device::faulty(std::string_view problem, v1::Fault::Cause cause,
                           v1::Fault::NextStep step) const {
  auto found = finding(v1::FAULTY, problem, v1::HARDWARE);
  add_fault(found, cause, step).set_serial(gpu.serial());
  return found;
}

v1::Finding Device::remark(std::span<const std::string> causes) const {
  auto found = finding(v1::OUTCOME_UNSPECIFIED);
  found.mutable_causes()->Assign(causes.begin(), causes.end());
  return found;
}

Device cpu_device(const v1::Cpu& cpu) {
  Device device{.name = "CPU"};
  device.gpu.set_model(cpu.model());
  return device;
}

v1::Finding could_not_check(const std::string& name, const std::string& why) {
  auto finding = Device{.name = name}.finding(v1::COULD_NOT_TELL, "could not be checked: " + why);
  *finding.mutable_found_at() = timestamp_now();
  return finding;
}

}  // namespace preheat::daemon::health
