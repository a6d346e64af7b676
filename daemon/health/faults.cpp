#include "daemon/health/faults.h"

#include <algorithm>

#include "common/checks/findings.h"
#include "common/messages.h"

namespace preheat::daemon::health {
namespace {

/// A switch can fail a port, and a user can leave a process behind.
bool is_the_nodes_own(v1::Fault::Cause cause) {
  return cause != v1::Fault::PORT && cause != v1::Fault::LEFTOVER_PROCESS;
}

const v1::OpenFault* find_open(const v1::FaultHistory& history, const std::string& key,
                               v1::Fault::Cause cause) {
  const auto found = std::ranges::find_if(
      history.open(), [&](const auto& open) { return open.key() == key && open.cause() == cause; });
  return found == history.open().end() ? nullptr : &*found;
}

/// A finding that neither passes nor confirms anything does not show a cure.
bool is_cured(const v1::OpenFault& open, std::span<const v1::Finding> latest) {
  const auto finding = std::ranges::find(latest, open.key(), checks::key_of);
  const bool is_listed = finding != latest.end();
  if (is_listed && std::ranges::count(finding->faults(), open.cause(), &v1::Fault::cause) > 0) {
    return false;
  }
  if (!is_the_nodes_own(open.cause())) return true;
  const auto is_inconclusive = [&](const v1::Finding& each) {
    const auto key = checks::key_of(each);
    return (key == open.key() || key == "gpus") && each.outcome() != v1::PASS &&
           each.blame() == v1::BLAME_UNSPECIFIED;
  };
  return std::ranges::none_of(latest, is_inconclusive);
}

}  // namespace

v1::Fault& add_fault(v1::Finding& finding, v1::Fault::Cause cause, v1::Fault::NextStep step) {
  auto& fault = *finding.add_faults();
  fault.set_cause(cause);
  fault.set_next_step(step);
  fault.set_device(finding.device());
  fault.set_reason(finding.reason());
  return fault;
}

void add_implied_fault(v1::Finding& finding) {
  using Kind = v1::Fault;
  if (finding.blame() != v1::HARDWARE || !finding.faults().empty()) return;
  switch (finding.outcome()) {
    case v1::SLOW: add_fault(finding, Kind::GPU_SLOW, Kind::WAIT); break;
    case v1::MISSING: add_fault(finding, Kind::GPU_LOST, Kind::REBOOT); break;
    case v1::UNUSABLE: add_fault(finding, Kind::UNUSABLE, Kind::REBOOT); break;
    // These two may be intermittent, so a later pass proves nothing.
    case v1::HUNG:
      add_fault(finding, Kind::GPU_HANG, Kind::RESET_GPU).set_resume_by_hand(true);
      break;
    case v1::WRONG_ANSWER:
      add_fault(finding, Kind::GPU_WRONG_ANSWER, Kind::SERVICE).set_resume_by_hand(true);
      break;
    default: add_fault(finding, Kind::GPU_ERROR, Kind::SERVICE);
  }
}

void update_history(v1::FaultHistory& history, std::span<const v1::Finding> latest,
                    const HistoryUpdate& update) {
  auto& open = *history.mutable_open();
  open.erase(std::remove_if(open.begin(), open.end(),
                            [&](const auto& each) { return is_cured(each, latest); }),
             open.end());
  for (const auto& finding : latest) {
    const auto key = checks::key_of(finding);
    for (const auto& fault : finding.faults()) {
      if (find_open(history, key, fault.cause()) != nullptr) continue;
      auto& opened = *open.Add();
      opened.set_key(key);
      opened.set_cause(fault.cause());
      *opened.mutable_first_seen_at() = fault.has_first_seen_at() ? fault.first_seen_at()
                                        : finding.has_found_at()  ? finding.found_at()
                                                                  : update.now;
    }
  }

  const bool has_own_fault = std::ranges::any_of(open, is_the_nodes_own, &v1::OpenFault::cause);
  const bool may_be_loading =
      update.is_booting && std::ranges::all_of(open, [](const auto& each) {
        return each.cause() == v1::Fault::GPU_LOST || !is_the_nodes_own(each.cause());
      });
  if (has_own_fault && !history.is_failing() && !may_be_loading) {
    const Seconds since(unix_seconds(update.now) - unix_seconds(history.recovered_at()));
    history.set_is_failing(true);
    history.set_repeated(history.has_recovered_at() && since < update.period);
  } else if (!has_own_fault && history.is_failing() && update.has_passed) {
    history.set_is_failing(false);
    history.set_repeated(false);
    *history.mutable_recovered_at() = update.now;
  }
}

void complete_faults(v1::Finding& finding, const v1::FaultHistory& history,
                     std::span<const v1::Gpu> gpus) {
  add_implied_fault(finding);
  const auto gpu = std::ranges::find(gpus, finding.uuid(), &v1::Gpu::uuid);
  for (auto& fault : *finding.mutable_faults()) {
    const auto* open = find_open(history, checks::key_of(finding), fault.cause());
    *fault.mutable_first_seen_at() = open != nullptr ? open->first_seen_at() : finding.found_at();
    if (gpu != gpus.end()) fault.set_serial(gpu->serial());
    if (!history.repeated() || !is_the_nodes_own(fault.cause())) continue;
    fault.set_repeated(true);
    fault.set_resume_by_hand(true);
    fault.set_next_step(v1::Fault::SERVICE);
  }
}

}  // namespace preheat::daemon::health
