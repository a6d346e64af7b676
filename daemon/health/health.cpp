#include "daemon/health/health.h"

#include <algorithm>
#include <thread>

#include "common/checks/summary.h"
#include "common/messages.h"
#include "common/run_directory.h"
#include "daemon/base/log.h"
#include "daemon/health/attempt.h"

namespace preheat::daemon {
namespace {

constexpr const char* records_name = "health";

v1::HealthRecords load_records(State& state) {
  v1::HealthRecords records;
  if (!records.ParseFromString(state.value(records_name))) records.Clear();
  return records;
}

bool was_lost(const Trial& trial) { return trial.attempts.back().end == Attempt::End::lost; }

}  // namespace

Health::Health(const Config& config, State& state, InventoryMonitor& inventory)
    : config_(config), state_(state), inventory_(inventory), records_(load_records(state)) {}

Lineup Health::lineup_of(const NodeInventory& inventory, std::uint32_t gres_count) const {
  return line_up({inventory.gpus, inventory.unlisted, records_.lock()->roster(), gres_count},
                 config_.check);
}

/// The inventory may be minutes old, but the module's version in sysfs is today's.
std::string Health::driver_of(const Subject& subject) const {
  if (subject.is_cpu()) return "";
  const auto* module = subject.gpu.vendor() == v1::NVIDIA ? "nvidia" : "amdgpu";
  return subject.gpu.driver() + "/" +
         try_read_file(config_.sysfs / "module" / module / "version").value_or("");
}

std::optional<v1::Finding> Health::reuse(const Subject& subject, const CheckOrder& order) const {
  if (order.fresh || order.deep) return std::nullopt;
  const auto driver = driver_of(subject);
  return records_.lock()->reusable(subject, driver, Clock::now());
}

std::vector<Trial> Health::measure(const std::vector<Subject>& subjects, const CheckOrder& order,
                                   Deadline deadline) {
  // Two attempts that both stall must fit, with the time that it takes to start them.
  const auto patience =
      order.deep ? config_.check.timeout
                 : std::max<Clock::duration>((deadline - clearing_time - Clock::now()) / 3, 500ms);
  AttemptPlan plan{order.job_id, order.deep,     false, deadline - clearing_time,
                   patience,     order.cancelled};
  std::vector<Trial> trials(subjects.size());
  const auto attempt_each = [&](const std::vector<Trial*>& chosen) {
    std::vector<std::jthread> threads;
    threads.reserve(chosen.size());
    for (auto* trial : chosen) {
      threads.emplace_back([&, trial] {
        auto& subject = trial->subject;
        const auto& attempt =
            trial->attempts.emplace_back(attempt_to_measure(subject, plan, config_, occupancy_));
        if (const auto cores = attempt.measurement.threads()) subject.gpu.set_compute_units(cores);
      });
    }
  };

  std::vector<Trial*> chosen;
  for (std::size_t index = 0; index < trials.size(); ++index) {
    trials[index].subject = subjects[index];
    chosen.push_back(&trials[index]);
  }
  attempt_each(chosen);
  std::erase_if(chosen, [&](const Trial* trial) {
    const auto finding = judge(records_.lock()->evidence_on(*trial, trials), config_.check);
    return !deserves_second_attempt(finding, trial->attempts.front());
  });
  plan.is_second = true;
  attempt_each(chosen);
  return trials;
}

std::vector<v1::Finding> Health::find(CheckOrder order, Deadline deadline) {
  order.gpus.set_gres_count(records_.lock()->remember_gres_count(order.gpus.gres_count()));
  const auto survey = [&](const NodeInventory& inventory) {
    auto roster = records_.lock()->roster();
    return survey_node(order, inventory, std::move(roster), config_);
  };
  // Reading the inventory again costs time, so only a surprise in the last one calls for it.
  const auto survey_afresh = [&] {
    return survey(inventory_.fresh(after((deadline - Clock::now()) / 4)));
  };
  auto seen = survey(inventory_.current());
  if (!seen.findings.empty()) seen = survey_afresh();
  if (!seen.refusal.empty()) fail(Fault::bad_input, "{}", seen.refusal);

  std::map<std::string, v1::Finding> found;
  std::vector<Subject> unproven;
  for (const auto& subject : seen.subjects) {
    if (auto pass = reuse(subject, order)) {
      found[subject.key()] = std::move(*pass);
    } else {
      unproven.push_back(subject);
    }
  }
  const auto trials = measure(unproven, order, deadline);
  const auto subjects = seen.subjects;
  if (std::ranges::any_of(trials, was_lost)) {
    records_.lock()->note_lineup(*seen.lineup);
    seen = survey_afresh();
  }

  std::vector<v1::Finding> judged;
  judged.reserve(trials.size());
  // All are judged before any is noted, so that none is held against what this check has taught.
  for (const auto& trial : trials) {
    judged.push_back(judge(records_.lock()->evidence_on(trial, trials), config_.check));
    *judged.back().mutable_found_at() = timestamp_now();
  }
  for (std::size_t index = 0; index < trials.size(); ++index) {
    const auto& subject = trials[index].subject;
    const Validity validity{after(config_.check.reuse), driver_of(subject)};
    // A check that was called off has learnt nothing.
    found[subject.key()] =
        order.cancelled() && judged[index].outcome() == v1::COULD_NOT_TELL
            ? judged[index]
            : records_.lock()->note(subject, judged[index], order.deep, validity);
  }
  if (seen.lineup) {
    records_.lock()->note_lineup(*seen.lineup);
  } else {
    records_.lock()->note_blindness(seen.findings.front());
  }

  std::vector<v1::Finding> findings;
  for (const auto& subject : subjects) {
    const bool is_gone = !subject.is_cpu() &&
                         std::ranges::count(seen.findings, subject.key(), &v1::Finding::uuid) > 0;
    if (!is_gone) findings.push_back(found.at(subject.key()));
  }
  findings.insert(findings.end(), seen.findings.begin(), seen.findings.end());
  return findings;
}

v1::Verdict Health::check(const CheckOrder& order) {
  const auto start = Clock::now();
  const auto& limits = config_.check;
  // A deep check may have to run twice.
  const auto time_limit = order.deep ? limits.deep_timeout + 2 * limits.deep_load : limits.timeout;
  v1::Verdict verdict;
  try {
    if (order.job_id.empty() || !gpu_names(order.gpus).empty()) {
      verdict = conclude(find(order, std::min(order.deadline, start + time_limit)));
    }
  } catch (const std::exception& error) {
    if (order.job_id.empty() && exit_status_of(error) == ExitStatus::bad_input) throw;
    verdict = conclude({could_not_tell(error.what())});
  }
  verdict.set_node(short_host_name());
  verdict.set_job_id(order.job_id);
  verdict.set_deep(order.deep);
  *verdict.mutable_finished_at() = timestamp_now();
  verdict.set_seconds(seconds_since(start));
  if (verdict.findings().empty()) return verdict;

  metrics_.count(verdict);
  if (verdict.reused()) return verdict;
  if (verdict.outcome() != v1::PASS && verdict.outcome() != v1::BUSY) {
    log_warning("{}", verdict.reason());
  }
  state_.add_verdict(verdict);
  save();
  return verdict;
}

void Health::save() {
  const std::scoped_lock lock(saving_);
  const auto bytes = records_.lock()->stored().SerializeAsString();
  state_.save_value(records_name, bytes);
}

void Health::allocate(const std::string& job_id, const v1::GpuAssignment& gpus) {
  const auto names = gpu_names(gpus);
  std::optional<std::set<std::string>> uuids(std::in_place);
  try {
    const auto lineup = lineup_of(inventory_.current(), gpus.gres_count());
    for (const auto& subject : select_gpus(names, Naming::slurm, lineup, config_.check)) {
      uuids->insert(subject.key());
    }
  } catch (const Error&) {
    uuids.reset();  // The job's check says why.
  }
  occupancy_.allocate(job_id, std::move(uuids));
}

std::unique_ptr<Occupancy::Lease> Health::lease_for_benchmark(v1::Backend backend) {
  return occupancy_.lease_for_benchmark(backend != v1::CPU, after(config_.check.timeout));
}

std::vector<std::string> Health::reset_baseline(const std::string& gpus) {
  v1::GpuAssignment assignment;
  assignment.set_gres_indices(gpus);
  const auto names = gpu_names(assignment);
  const auto lineup = lineup_of(inventory_.fresh(after(config_.check.timeout / 4)), 0);
  auto subjects = names.empty() ? lineup.gpus
                                : select_gpus(names, Naming::operator_given, lineup, config_.check);
  if (subjects.empty()) subjects.push_back(cpu_subject({}));
  if (names.empty()) records_.lock()->forget_gres_count();
  std::vector<std::string> forgotten;
  for (const auto& subject : subjects) {
    records_.lock()->forget(subject);
    forgotten.push_back(subject.name);
  }
  save();
  log_info("the baseline of {} was reset", join(forgotten, ", "));
  return forgotten;
}

std::optional<v1::Verdict> Health::standing() const {
  auto verdict = conclude(records_.lock()->standing());
  if (verdict.findings().empty()) return std::nullopt;
  verdict.set_node(short_host_name());
  *verdict.mutable_finished_at() =
      std::ranges::max_element(verdict.findings(), {}, [](const auto& finding) {
        return unix_seconds(finding.found_at());
      })->found_at();
  return verdict;
}

void Health::collect(Scrape& scrape) const {
  metrics_.collect(standing(), inventory_.current().gpus, scrape);
}

}  // namespace preheat::daemon
