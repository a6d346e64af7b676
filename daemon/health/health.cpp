#include "daemon/health/health.h"

#include <algorithm>
#include <array>
#include <set>

#include "common/error.h"
#include "common/messages.h"
#include "common/run_directory.h"
#include "common/slurm/run_files.h"
#include "daemon/base/log.h"
#include "daemon/health/check_scope.h"
#include "daemon/health/gpu_selection.h"
#include "daemon/health/measurement.h"
#include "daemon/health/verdict.h"

namespace preheat::daemon::health {
namespace {

constexpr const char* records_name = "health";

v1::HealthRecords load_records(State& state) {
  v1::HealthRecords records;
  if (!records.ParseFromString(state.value(records_name))) records.Clear();
  return records;
}

}  // namespace

Health::Health(const Config& config, State& state, InventoryMonitor& inventory, JobTable& jobs)
    : config_(config),
      state_(state),
      inventory_(inventory),
      occupancy_(jobs),
      records_(load_records(state)),
      sources_(config, state),
      listener_(config, inventory, occupancy_, records_, sources_, [this] { save_news(); }) {}

GpuList Health::gpu_list(const NodeInventory& inventory) const {
  return list_gpus({inventory.gpus, inventory.unlisted, records_.lock()->known_gpus()},
                   config_.check);
}

GpuList Health::slurm_gpu_list(std::uint32_t gres_count) const {
  const auto inventory = inventory_.current();
  if (gres_count == 0) gres_count = records_.lock()->stored().gres_count();
  auto known = records_.lock()->known_gpus();
  return list_gpus({inventory.gpus, inventory.unlisted, std::move(known), gres_count,
                    read_slurm_setup(config_.run_dir)},
                   config_.check);
}

std::optional<std::string> Health::gres_problem() const {
  const auto setup = read_slurm_setup(config_.run_dir);
  if (!setup || !setup->has_gres_order() || !config_.check.gres_gpus.empty()) return std::nullopt;
  const auto list = slurm_gpu_list();
  if (list.gpus.size() < 2 || !list.missing.empty()) return std::nullopt;
  if (!list.gres_order) {
    return fmt::format(
        "Slurm's order of the GPUs is not known, so some go unchecked: {}; correct that, or list "
        "them in gres_gpus under [check]",
        list.order_problem);
  }
  if (list.gres_order->gpus().empty()) return std::nullopt;
  try {
    const std::array all{fmt::format("0-{}", list.gres_order->gpus_size() - 1)};
    static_cast<void>(select_gpus(all, Naming::slurm_node, list, config_.check));
  } catch (const Error& error) {
    return fmt::format("Slurm's GPUs go unchecked: {}", error.what());
  }
  return std::nullopt;
}

std::pair<MeasuredDevices, std::vector<v1::Finding>> Health::examine(const CheckOrder& order,
                                                                     const CheckScope& scope,
                                                                     Deadline deadline) {
  const auto& devices = scope.devices;
  // When the driver hangs, the GPUs cannot be listed, and the kernel's log is all that tells why.
  const auto all = scope.gpu_list ? scope.gpu_list->gpus : gpu_list(inventory_.current()).gpus;
  SourceScope asked{.order = order, .devices = scope.gpu_list ? devices : all, .all = all};
  // The sources come first, because a new error ends the reuse of a pass. A prolog that has passes
  // to reuse starts no process, unless one may have appeared on its GPUs.
  std::vector<v1::Finding> from_sources;
  const bool has_reading = !order.job_id.empty() && sources_.are_still_idle(devices);
  if (has_reading) from_sources = sources_.read(asked, records_);
  Reading reading;
  if (!has_reading || !can_reuse_all(order, devices, config_, records_)) {
    const auto time_limit =
        std::min<Clock::duration>((deadline - Clock::now()) / 4, config_.inventory.timeout);
    sources_.listen();  // A reading says nothing about an error that is heard of after it.
    reading = take_reading(order, devices, config_, occupancy_, after(time_limit));
    if (!order.cancelled()) sources_.add_reading(reading);
    from_sources = sources_.read(asked, records_);
  }
  asked.measured_at = timestamp_now();
  auto measured = measure_devices(order, devices, reading, config_, occupancy_, records_, deadline);
  if (!std::ranges::all_of(measured.findings, &v1::Finding::reused)) {
    // The measurement may have confirmed an error, cleared one or provoked one.
    asked.measured = measured.findings;
    from_sources = sources_.read(asked, records_);
  }
  return {std::move(measured), std::move(from_sources)};
}

std::vector<v1::Finding> Health::gather_findings(CheckOrder order, Deadline deadline) {
  order.gpus.set_gres_count(records_.lock()->remember_gres_count(order.gpus.gres_count()));
  const auto a_quarter_of_the_time = [&] { return after((deadline - Clock::now()) / 4); };
  const auto scope_by = [&](const NodeInventory& inventory) {
    auto known_gpus = records_.lock()->known_gpus();
    return scope_of(order, inventory, std::move(known_gpus), config_);
  };
  // A fresh inventory takes time, so it is read only if the cached one shows a problem.
  auto scope = scope_by(inventory_.current());
  if (!scope.findings.empty()) scope = scope_by(inventory_.fresh(a_quarter_of_the_time()));
  if (!scope.usage_error.empty()) fail(Fault::bad_input, "{}", scope.usage_error);
  if (order.job_id.empty()) slurm_allocations_.refresh(after((deadline - Clock::now()) / 2));

  auto [measured, from_sources] = examine(order, scope, deadline);
  auto findings = std::move(measured.findings);
  if (measured.lost_a_gpu) {
    records_.lock()->record_gpus(*scope.gpu_list);
    scope = scope_by(inventory_.fresh(a_quarter_of_the_time()));
  }
  if (scope.gpu_list) {
    records_.lock()->record_gpus(*scope.gpu_list);
  } else {
    auto& failure = scope.findings.front();
    failure = try_to_start(failure, order, config_, occupancy_, records_, deadline);
    records_.lock()->record_inventory_failure(failure);
  }

  // A GPU that went missing during the check is reported only as missing.
  std::erase_if(findings, [&](const v1::Finding& finding) {
    return !finding.uuid().empty() &&
           std::ranges::count(scope.findings, finding.uuid(), &v1::Finding::uuid) > 0;
  });
  findings.insert(findings.end(), scope.findings.begin(), scope.findings.end());
  merge_findings(findings, std::move(from_sources));
  if (std::ranges::all_of(findings, &v1::Finding::reused)) return findings;
  update_faults(std::ranges::any_of(findings, [](const v1::Finding& finding) {
    return finding.outcome() == v1::PASS && !finding.reused() && !finding.has_component();
  }));
  records_.lock()->complete(findings);
  return findings;
}

bool Health::update_faults(bool has_passed) {
  const HistoryUpdate update{timestamp_now(), has_passed, state_.stretch(repeat_period),
                             is_booting(config_.check)};
  return records_.lock()->update_faults(update);
}

v1::Verdict Health::check(const CheckOrder& order) {
  const auto start = Clock::now();
  const auto& limits = config_.check;
  // A deep check may have to run twice.
  const auto time_limit = order.deep ? limits.deep_timeout + 2 * limits.deep_load : limits.timeout;
  v1::Verdict verdict;
  try {
    if (order.job_id.empty() || !gpu_names(order.gpus).empty()) {
      verdict = verdict_of(gather_findings(order, std::min(order.deadline, start + time_limit)));
    }
  } catch (const std::exception& error) {
    if (order.job_id.empty() && exit_status_of(error) == ExitStatus::bad_input) throw;
    verdict = verdict_of({could_not_check("GPUs", error.what())});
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
  sources_.save();
}

void Health::save_news() {
  if (update_faults(false)) {
    save();
  } else {
    sources_.save();
  }
}

std::vector<Device> Health::find_gpus(const std::set<std::string>& uuids) const {
  auto gpus = gpu_list(inventory_.current()).gpus;
  std::erase_if(gpus, [&](const Device& device) { return !uuids.contains(device.key()); });
  return gpus;
}

void Health::note_end_of_job(std::span<const Device> gpus, bool has_failed) {
  sources_.listen();
  if (!has_failed) return;
  for (const auto& device : gpus) records_.lock()->end_reuse(device.key());
}

v1::Diagnosis Health::diagnose(const JobPeriod& job) const {
  const auto findings = records_.lock()->latest_findings();
  return health::diagnose(job, sources_.incidents(job), findings);
}

void Health::allocate(const std::string& job_id, const v1::GpuAssignment& gpus) {
  const auto names = gpu_names(gpus);
  std::optional<std::set<std::string>> uuids(std::in_place);
  try {
    const auto list = slurm_gpu_list(gpus.gres_count());
    for (const auto& device : select_gpus(names, Naming::slurm, list, config_.check)) {
      uuids->insert(device.key());
    }
  } catch (const Error&) {
    uuids.reset();  // The job's check says why.
  }
  occupancy_.allocate(job_id, uuids);
}

std::unique_ptr<Occupancy::Lease> Health::lease_for_benchmark(v1::Backend backend) {
  if (backend != v1::CPU) slurm_allocations_.refresh(after(config_.check.timeout));
  return occupancy_.lease_for_benchmark(backend != v1::CPU, after(config_.check.timeout));
}

unsigned Health::expected_gpus() const {
  const auto inventory = inventory_.current();
  const auto listed = static_cast<unsigned>(gpu_list(inventory).gpus.size());
  return std::max({listed, inventory.unlisted.silent(), config_.check.expected_gpus});
}

std::vector<std::string> Health::reset_baseline(const std::string& gpus) {
  v1::GpuAssignment assignment;
  assignment.set_gres_indices(gpus);
  const auto names = gpu_names(assignment);
  const auto list = gpu_list(inventory_.fresh(after(config_.check.timeout / 4)));
  auto devices =
      names.empty() ? list.gpus : select_gpus(names, Naming::operator_given, list, config_.check);
  if (devices.empty()) devices.push_back(cpu_device({}));
  listener_.read_now(after(config_.check.timeout / 4), [] { return false; });
  sources_.forget(devices, names.empty());
  if (names.empty()) {
    records_.lock()->forget_gres_count();
    records_.lock()->forget_source_findings();
  }
  std::vector<std::string> forgotten;
  for (const auto& device : devices) {
    records_.lock()->forget(device);
    forgotten.push_back(device.name);
  }
  records_.lock()->forget_failures();
  update_faults(false);
  save();
  log_info("the baseline of {} was reset", join(forgotten, ", "));
  return forgotten;
}

std::optional<v1::Verdict> Health::latest_verdict() const {
  auto verdict = verdict_of(records_.lock()->latest_findings());
  if (verdict.findings().empty()) return std::nullopt;
  verdict.set_node(short_host_name());
  *verdict.mutable_finished_at() =
      std::ranges::max_element(verdict.findings(), {}, [](const auto& finding) {
        // A port passes anew with each reading, which says nothing about the last check.
        const bool is_idle_port = finding.has_component() && finding.outcome() == v1::PASS;
        return is_idle_port ? 0 : unix_seconds(finding.found_at());
      })->found_at();
  return verdict;
}

void Health::collect(Scrape& scrape) const {
  const auto responding = inventory_.current().gpus;
  metrics_.collect(latest_verdict(), responding, scrape);
  sources_.collect(responding, scrape);
}

}  // namespace preheat::daemon::health
