#include "daemon/health/judge.h"

#include <algorithm>
#include <tuple>

#include <fmt/core.h>

#include "common/checks/summary.h"
#include "common/text.h"
#include "daemon/health/causes.h"
#include "daemon/health/faults.h"

namespace preheat::daemon::health {
namespace {

using End = Attempt::End;

/// Threads that ran for a smaller fraction of the time were competing for their cores.
constexpr double undisturbed_cpu_share = 0.8;

std::string with_causes(const std::string& text, const std::vector<std::string>& causes) {
  return causes.empty() ? text : text + "; " + join(causes, ", ");
}

std::vector<std::string> concatenated(std::vector<std::string> first,
                                      const std::vector<std::string>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

class Judge {
 public:
  Judge(const Evidence& evidence, const CheckConfig& config)
      : evidence_(evidence),
        device_(evidence.device),
        last_(evidence.attempts.back()),
        config_(config),
        causes_(causes_in(last_.condition.value_or(internal::GpuCondition()))) {}

  [[nodiscard]] v1::Finding finding() const {
    auto finding = decide();
    for (const auto& cause :
         concatenated(concatenated(causes_.clocks, causes_.memory), causes_.link)) {
      finding.add_causes(cause);
    }
    return finding;
  }

 private:
  [[nodiscard]] auto count(End end) const {
    return std::ranges::count(evidence_.attempts, end, &Attempt::end);
  }

  [[nodiscard]] v1::Finding decide() const {
    if (count(End::wrong_answer) > 0) return wrong_answer();
    if (last_.end == End::measured) return by_rates();
    if (last_.end == End::busy) return device_.finding(v1::BUSY, "is busy: " + last_.detail);
    if (count(End::stalled) > 1) {
      return device_.finding(v1::HUNG, with_causes("hung twice: " + last_.detail, causes_.memory),
                             last_.condition ? v1::HARDWARE : v1::BLAME_UNSPECIFIED);
    }
    if (count(End::no_runtime) > 1) return no_runtime();
    // The error could be a bug in our kernels, unless something else points at this GPU.
    const bool is_singled_out =
        evidence_.sibling_succeeded || (last_.condition && has_damaged_memory(*last_.condition)) ||
        (last_.condition && evidence_.has_passed_this_setup() && !has_new_driver());
    if (count(End::device_error) > 1 && is_singled_out) {
      return device_.finding(v1::WRONG_ANSWER,
                             with_causes("failed twice: " + last_.detail, causes_.memory),
                             v1::HARDWARE);
    }
    return device_.finding(v1::COULD_NOT_TELL, "could not be checked: " + last_.detail);
  }

  [[nodiscard]] bool has_new_driver() const {
    return evidence_.passed_driver != device_.gpu.driver();
  }

  [[nodiscard]] v1::Finding no_runtime() const {
    const auto says = [&](const char* words) {
      return last_.detail.find(words) != std::string::npos;
    };
    // Other jobs may have taken the memory, and a driver that is too old for us may suit the users.
    const bool is_excused = says("out of memory") || (has_new_driver() && says("insufficient"));
    if (!evidence_.has_passed_this_setup() || evidence_.software.is_booting || is_excused) {
      return device_.finding(v1::COULD_NOT_TELL, "could not be checked: " + last_.detail);
    }
    const bool awaits_fabric =
        last_.condition && last_.condition->fabric() == internal::GpuCondition::STARTING;
    const bool is_nvidia = device_.gpu.vendor() == v1::NVIDIA;
    std::vector<std::string> causes;
    if (awaits_fabric) causes.emplace_back("the fabric manager has not registered it");
    if (is_nvidia && evidence_.software.lacks_uvm)
      causes.emplace_back("the nvidia_uvm module is not loaded");
    if (has_new_driver()) causes.push_back("it last passed with driver " + evidence_.passed_driver);
    const auto text =
        fmt::format("is unusable: {} cannot start: {}", is_nvidia ? "CUDA" : "HIP", last_.detail);
    auto finding = device_.finding(v1::UNUSABLE, with_causes(text, causes), v1::HARDWARE);
    add_fault(finding, v1::Fault::UNUSABLE, v1::Fault::REBOOT);
    return finding;
  }

  /// A wrong answer is never noise, so a correct one after it does not clear the device.
  [[nodiscard]] v1::Finding wrong_answer() const {
    const auto& wrong = *std::ranges::find(evidence_.attempts, End::wrong_answer, &Attempt::end);
    const bool is_repeated = count(End::wrong_answer) > 1 || evidence_.was_wrong_before;
    const auto text =
        fmt::format("gave a wrong answer {}: {}", is_repeated ? "twice" : "once", wrong.detail);
    return device_.finding(v1::WRONG_ANSWER, with_causes(text, causes_.memory),
                           is_repeated ? v1::HARDWARE : v1::BLAME_UNSPECIFIED);
  }

  [[nodiscard]] v1::Finding by_rates() const {
    const References references{last_.condition.value_or(internal::GpuCondition()),
                                evidence_.siblings, evidence_.baseline};
    std::vector<Assessment> assessments;
    for (const auto& [quantity, value] : best_rates(evidence_.attempts)) {
      if (const auto* spec = checks::find_quantity(quantity)) {
        assessments.push_back(assess(device_, *spec, value, references, config_));
      }
    }
    const auto worst = std::ranges::max_element(assessments, {}, [&](const Assessment& each) {
      return std::tuple(each.is_slow, blame_for(each), each.figure.floor() / each.figure.value());
    });
    if (worst == assessments.end()) {
      return device_.finding(v1::COULD_NOT_TELL, "could not be checked: nothing was measured");
    }
    auto finding = worst->is_slow ? slow(*worst) : device_.finding(v1::PASS);
    for (const auto& assessment : assessments) *finding.add_figures() = assessment.figure;
    finding.set_verified_bytes(last_.measurement.verified_bytes());
    finding.set_verified_compute_units(last_.measurement.verified_compute_units());
    return finding;
  }

  [[nodiscard]] std::vector<std::string> causes_of(const Assessment& assessment) const {
    return assessment.scope == checks::Scope::host_link
               ? causes_.link
               : concatenated(causes_.clocks, causes_.memory);
  }

  /// Other jobs can slow a link, but they cannot take its lanes.
  [[nodiscard]] bool has_lost_lanes(const Assessment& assessment) const {
    const auto lanes = last_.condition ? last_.condition->link_lanes() : 0;
    return assessment.scope == checks::Scope::host_link && lanes > 0 &&
           lanes < evidence_.passed_link_lanes;
  }

  [[nodiscard]] v1::Blame blame_for(const Assessment& assessment) const {
    if (has_lost_lanes(assessment)) return v1::HARDWARE;
    if (device_.is_cpu() || assessment.scope == checks::Scope::host_link) {
      return v1::SHARED_RESOURCE;
    }
    // Without the driver's view, we cannot rule out that another process was using the GPU.
    const bool is_proven =
        last_.condition && (assessment.is_corroborated || !causes_of(assessment).empty());
    return is_proven ? v1::HARDWARE : v1::BLAME_UNSPECIFIED;
  }

  [[nodiscard]] v1::Finding slow(const Assessment& assessment) const {
    const auto shortfall = describe_shortfall(assessment.figure);
    if (device_.is_cpu() && last_.measurement.cpu_share() < undisturbed_cpu_share) {
      return device_.finding(v1::BUSY, "is busy: other processes are using its cores");
    }
    if (count(End::measured) < 2) {
      return device_.finding(v1::COULD_NOT_TELL,
                             "seemed slow and could not be measured again: " + shortfall);
    }
    if (has_lost_lanes(assessment)) {
      const auto text =
          fmt::format("has a PCIe link of {} lanes, and had {}: {}", last_.condition->link_lanes(),
                      evidence_.passed_link_lanes, shortfall);
      auto finding = device_.finding(v1::SLOW, text, v1::HARDWARE);
      add_fault(finding, v1::Fault::PCIE, v1::Fault::REBOOT);
      return finding;
    }
    return device_.finding(v1::SLOW, with_causes("is slow: " + shortfall, causes_of(assessment)),
                           blame_for(assessment));
  }

  const Evidence& evidence_;
  const Device& device_;
  const Attempt& last_;
  const CheckConfig& config_;
  Causes causes_;
};

}  // namespace

Rates best_rates(std::span<const Attempt> attempts) {
  Rates best;
  for (const auto& attempt : attempts) {
    for (const auto& figure : attempt.measurement.figures()) {
      best[figure.quantity()] = std::max(best[figure.quantity()], figure.value());
    }
  }
  return best;
}

v1::Finding judge(const Evidence& evidence, const CheckConfig& config) {
  return Judge(evidence, config).finding();
}

bool needs_second_attempt(const v1::Finding& finding, const Attempt& first) {
  return finding.outcome() != v1::PASS && first.end != End::busy && first.end != End::lost &&
         first.end != End::failed;
}

}  // namespace preheat::daemon::health
