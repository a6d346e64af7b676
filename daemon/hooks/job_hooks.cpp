#include "daemon/hooks/job_hooks.h"

#include "common/feature_switches.h"
#include "common/messages.h"
#include "common/run_directory.h"
#include "daemon/base/log.h"
#include "daemon/cache/model/layout.h"

namespace preheat::daemon {
namespace {

constexpr std::ptrdiff_t most_jobs_per_user = 1024;

/// Nothing once the process has ended.
std::optional<v1::ProcessIdentity> identify(pid_t pid) {
  static const std::string boot_id(
      trim(try_read_file("/proc/sys/kernel/random/boot_id").value_or("")));
  const auto facts = facts_of_process(pid);
  if (!facts || facts->ended) return std::nullopt;
  v1::ProcessIdentity identity;
  identity.set_pid(pid);
  identity.set_start_ticks(facts->start_ticks);
  identity.set_boot_id(boot_id);
  return identity;
}

bool is_alive(const v1::ProcessIdentity& process) {
  const auto now = identify(process.pid());
  return now && now->start_ticks() == process.start_ticks() && now->boot_id() == process.boot_id();
}

/// Even without a store, a keeper needs a moment to start and to watch what is there.
constexpr auto least_start_time = 1s;
constexpr auto answer_time = 250ms;

Seconds wait_of(const Config& config) {
  return config.sharing.store.empty() ? Seconds(2s) : config.sharing.restore_wait;
}

bool is_managed(const v1::Job& job) { return job.unmanaged_reason().empty(); }

}  // namespace

Jobs::Jobs(const Config& config, State& state, Storage& storage, Accounts& accounts,
           const InventoryMonitor& inventory, CacheCounters& events)
    : config_(config),
      state_(state),
      storage_(storage),
      accounts_(accounts),
      inventory_(inventory),
      events_(events) {
  for (const auto& stored : state_.running_jobs()) {
    const auto& job = stored.job();
    if (is_managed(job)) accounts_.resume_job(job.uid(), stored.gid(), job.id());
    running_.lock()->emplace(job.id(), stored);
  }
}

Seconds Jobs::start_time_limit() const {
  return std::max<Seconds>(wait_of(config_), least_start_time) + answer_time;
}

v1::JobEnvironment Jobs::prepare_caches(const JobStart& start) {
  if (start.refusal) throw Unmanaged(*start.refusal);
  if (start.has_caches) {
    accounts_.resume_job(start.uid, start.gid, start.id);
    return {};
  }
  if (FeatureSwitches(config_.run_dir).is_off(Feature::caches)) {
    throw Unmanaged("disabled", "caches are disabled on this node; see preheat enable");
  }
  const auto platform = inventory_.current().platform;
  if (!platform) throw Unmanaged("no_inventory", "the node's devices are not known yet");
  const auto deadline = std::min(after(start_time_limit()), start.deadline - answer_time);
  const auto wait =
      std::clamp<Seconds>(deadline - answer_time - Clock::now(), 0s, wait_of(config_));
  accounts_.admit_job(start.uid, start.gid, start.id);

  internal::AgentRequest request;
  request.mutable_prepare()->set_job_id(start.id);
  *request.mutable_prepare()->mutable_platform() = *platform;
  request.mutable_prepare()->set_starts_at_nanoseconds(
      std::chrono::nanoseconds(after(wait).time_since_epoch()).count());
  try {
    accounts_.call(start.uid, request, deadline);
  } catch (const Error& error) {
    accounts_.release_job(start.uid, start.id);
    accounts_.dismiss_keeper(start.uid);
    if (dynamic_cast<const Unmanaged*>(&error) != nullptr) throw;
    throw Unmanaged("keeper_failed", error.what());
  }
  // The directories exist, so from here on the job is better off with them, whatever happens.
  request.set_begin_job(start.id);
  try {
    accounts_.call(start.uid, request, deadline);
  } catch (const Error& error) {
    log_warning("job {} starts before its caches are watched: {}", start.id, error.what());
  }
  return job_environment(storage_.path_for_jobs(start.uid), *platform, config_.cache.tools,
                         start.id);
}

v1::JobEnvironment Jobs::start(const JobStart& start) {
  const auto arrival = Clock::now();
  if (start.owner && std::ranges::count(*running_.lock(), start.uid, [](const auto& each) {
                       return each.second.job().uid();
                     }) >= most_jobs_per_user) {
    fail(Fault::busy, "uid {} has {} jobs here already", start.uid, most_jobs_per_user);
  }
  v1::StoredJob stored;
  stored.set_gid(start.gid);
  if (start.owner) *stored.mutable_owner() = identify(*start.owner).value_or(v1::ProcessIdentity());
  auto& job = *stored.mutable_job();
  job.set_id(start.id);
  job.set_uid(start.uid);
  job.set_node(short_host_name());

  v1::JobEnvironment environment;
  try {
    environment = prepare_caches(start);
  } catch (const Unmanaged& unmanaged) {
    if (!start.refusal)
      log_warning("job {} of uid {} runs unmanaged: {}", start.id, start.uid, unmanaged.what());
    events_.count_unmanaged_job(unmanaged.label());
    job.set_unmanaged_reason(printable(unmanaged.what()));
    environment.set_job_id(start.id);
    environment.set_unmanaged_reason(job.unmanaged_reason());
  }
  *job.mutable_started_at() = timestamp_now();
  job.set_delay_seconds(seconds_since(arrival));
  state_.save_job(stored);
  (*running_.lock())[start.id] = std::move(stored);
  return environment;
}

void Jobs::release_start(const std::string& id, const v1::Verdict& verdict, double delay_seconds) {
  if (verdict.outcome() == v1::OUTCOME_UNSPECIFIED) return;
  const auto running = running_.lock();
  const auto found = running->find(id);
  if (found == running->end() || found->second.job().has_finished_at()) return;
  auto& job = *found->second.mutable_job();
  *job.mutable_verdict() = verdict;
  // The history has the figures, and a month of jobs would otherwise be mostly those.
  for (auto& finding : *job.mutable_verdict()->mutable_findings()) {
    if (finding.outcome() == v1::PASS) finding.clear_figures();
  }
  *job.mutable_started_at() = timestamp_now();
  job.set_delay_seconds(delay_seconds);
  state_.save_job(found->second);
}

std::vector<std::string> Jobs::running_ids() const {
  std::vector<std::string> ids;
  for (const auto running = running_.lock(); const auto& [id, stored] : *running) ids.push_back(id);
  return ids;
}

v1::StoredJob Jobs::find(const std::string& id) {
  if (const auto running = running_.lock(); running->contains(id)) return running->at(id);
  if (auto stored = state_.find_job(id)) return std::move(*stored);
  fail(Fault::not_found, "{} has no record of job \"{}\"", short_host_name(), printable(id, 60));
}

v1::JobActivity Jobs::ask_keeper(uid_t uid, const internal::AgentRequest& request) {
  try {
    return accounts_.call(uid, request, after(3s)).job();
  } catch (const Error& error) {
    log_warning("uid {}: a job's counts are missing: {}", uid, error.what());
    v1::JobActivity activity;
    activity.set_counts_incomplete(true);
    return activity;
  }
}

v1::Job Jobs::describe(const std::string& id) {
  auto job = find(id).job();
  if (!job.has_finished_at() && is_managed(job)) {
    internal::AgentRequest request;
    request.set_describe_job(id);
    *job.mutable_activity() = ask_keeper(job.uid(), request);
  }
  return job;
}

v1::Job Jobs::finish(const std::string& id, double callers_delay_seconds) {
  v1::StoredJob stored;
  if (const auto running = running_.lock();
      running->contains(id) && !running->at(id).job().has_finished_at()) {
    *running->at(id).mutable_job()->mutable_finished_at() = timestamp_now();
    stored = running->at(id);
  }
  if (!stored.has_job()) return find(id).job();
  auto& job = *stored.mutable_job();
  if (callers_delay_seconds > job.delay_seconds() && callers_delay_seconds < 3600) {
    job.set_delay_seconds(callers_delay_seconds);
  }
  if (is_managed(job)) {
    internal::AgentRequest request;
    request.set_finish_job(id);
    *job.mutable_activity() = ask_keeper(job.uid(), request);
    accounts_.release_job(job.uid(), id);
  }
  events_.count_finished_job(job);
  state_.save_job(stored);
  running_.lock()->erase(id);
  return job;
}

void Jobs::finish_orphans() {
  // A user can stop their keeper, and each of their jobs then takes its time-out. So a round is
  // short, and begins with the next user, for which the difference wraps around.
  std::map<std::pair<uid_t, std::string>, v1::ProcessIdentity> owners;
  for (const auto running = running_.lock(); const auto& [id, stored] : *running) {
    const uid_t place = stored.job().uid() - last_orphans_user_ - 1;
    if (stored.has_owner()) owners[{place, id}] = stored.owner();
  }
  const auto deadline = after(1s);
  for (const auto& [job, owner] : owners) {
    if (Clock::now() < deadline && !is_alive(owner)) last_orphans_user_ = finish(job.second).uid();
  }
}

}  // namespace preheat::daemon
