#include "daemon/hooks/slurm_hooks.h"

#include <future>

#include "common/run_directory.h"
#include "common/text.h"
#include "daemon/base/log.h"

namespace preheat::daemon {
namespace {

constexpr const char* prolog_file = ".slurm";
constexpr const char* offer_file = ".offer";

std::set<std::string> ids_with_files(const fs::path& directory) {
  std::set<std::string> ids;
  for (const fs::path name : names_in(directory)) {
    if (name.extension() == prolog_file && is_slurm_job(name.stem())) ids.insert(name.stem());
  }
  return ids;
}

}  // namespace

bool is_in_rollout(const v1::SlurmJob& job, const RolloutConfig& rollout) {
  const auto names = [](const std::vector<std::string>& list, const std::string& name) {
    return std::ranges::count(list, name) > 0;
  };
  return (rollout.users.empty() && rollout.partitions.empty()) ||
         names(rollout.users, job.user()) || names(rollout.users, std::to_string(job.uid())) ||
         names(rollout.partitions, job.partition());
}

SlurmJobs::SlurmJobs(const Config& config, Jobs& jobs, Health& health)
    : config_(config), switches_(config.run_dir), jobs_(jobs), health_(health) {
  make_own_directory(jobs_directory(config_.run_dir), 0755);
  for (const auto& id : jobs_.running_ids()) {
    if (is_slurm_job(id)) known_.lock()->try_emplace(id);
  }
  // Before the first call is served, so that no check finds a job's GPU free.
  for (const auto& id : ids_with_files(jobs_directory(config_.run_dir))) adopt(id);
}

fs::path SlurmJobs::file_of(const std::string& id, const char* extension) const {
  return jobs_directory(config_.run_dir) / (id + extension);
}

v1::DrainPolicy SlurmJobs::drain_policy() const {
  auto policy = config_.drain;
  if (switches_.is_off(Feature::drain)) policy.set_enabled(false);
  return policy;
}

Seconds SlurmJobs::start_time_limit() const {
  return std::max<Seconds>(config_.check.timeout, jobs_.start_time_limit());
}

v1::StartSlurmJobResponse SlurmJobs::start(const v1::SlurmJob& job) {
  const auto& id = job.id();
  if (!is_slurm_job(id))
    fail(Fault::bad_input, "job id: \"{}\" is not a number", printable(id, 40));
  if (job.uid() == UINT32_MAX || job.gid() == UINT32_MAX)
    fail(Fault::bad_input, "-1 is no uid or gid");
  const auto arrival = Clock::now();
  if (const auto known = known_.lock(); std::exchange((*known)[id], {.starting = true}).starting) {
    fail(Fault::busy, "job {} is being started already", id);
  }
  const auto started = [&] { (*known_.lock())[id].starting = false; };
  v1::StartSlurmJobResponse response;
  try {
    if (jobs_.is_running(id)) jobs_.finish(id);  // Requeued, and its epilog was lost.
    CheckOrder order{.job_id = id, .gpus = job.gpus()};
    order.gpus.set_gres_count(gres_count_);
    health_.allocate(id, order.gpus);
    const bool covered = is_in_rollout(job, config_.rollout);
    std::future<v1::Verdict> verdict;
    if (covered && !switches_.is_off(Feature::checks)) {
      verdict = std::async(std::launch::async, [&] { return health_.check(order); });
    }
    JobStart start{.id = id, .uid = job.uid(), .gid = job.gid()};
    if (!covered)
      start.refusal.emplace("rollout", "preheat is not enabled for this user or partition");
    const auto offer = jobs_.start(start);
    if (verdict.valid()) *response.mutable_verdict() = verdict.get();
    jobs_.release_start(id, response.verdict(), seconds_since(arrival));
    *response.mutable_drain() = drain_policy();
    replace_file(file_of(id, offer_file), offer.SerializeAsString(), 0644,
                 Durability::process_crash);
  } catch (const std::exception& error) {
    log_warning("job {} runs unmanaged: {}", id, error.what());
  }
  started();
  return response;
}

void SlurmJobs::release(const std::string& id) {
  if (known_.lock()->erase(id) == 0) return;
  health_.release(id);
  std::error_code ignored;
  for (const char* extension : {offer_file, prolog_file})
    fs::remove(file_of(id, extension), ignored);
}

void SlurmJobs::end(const std::string& id) {
  release(id);
  if (jobs_.is_running(id)) jobs_.finish(id);
}

void SlurmJobs::adopt(const std::string& id) {
  v1::SlurmJob job;
  const auto file = try_read_file(file_of(id, prolog_file));
  if (!file || !job.ParseFromString(*file)) return;
  known_.lock()->try_emplace(id);
  health_.allocate(id, job.gpus());
  if (jobs_.is_running(id)) return;
  JobStart start{.id = id, .uid = job.uid(), .gid = job.gid()};
  v1::JobEnvironment offer;
  start.has_caches = offer.ParseFromString(try_read_file(file_of(id, offer_file)).value_or("")) &&
                     !offer.user_directory().empty();
  if (!start.has_caches) start.refusal.emplace("daemon_away", "preheatd did not answer its prolog");
  static_cast<void>(jobs_.start(start));
}

void SlurmJobs::reconcile() {
  const auto listed_at = Clock::now();
  auto unknown = ids_with_files(jobs_directory(config_.run_dir));
  std::vector<std::string> ended;
  for (const auto known = known_.lock(); const auto& [id, job] : *known) {
    if (unknown.erase(id) == 0 && !job.starting && job.since < listed_at) ended.push_back(id);
  }
  for (const auto& id : ended) end(id);
  for (const auto& id : unknown) {
    if (sighted_.contains(id) && !known_.lock()->contains(id)) adopt(id);
  }
  sighted_ = std::move(unknown);
}

v1::CheckSlurmNodeResponse SlurmJobs::check_node(const v1::CheckSlurmNodeRequest& request,
                                                 Deadline deadline) {
  // A job that came after Slurm was asked is not in its answer.
  const auto asked_at =
      after(-Seconds(std::min(3600.0, std::max(0.0, request.age_seconds()))) - 200ms);
  std::vector<std::string> lost;
  for (const auto known = known_.lock(); const auto& [id, job] : *known) {
    if (job.since < asked_at && !job.starting && std::ranges::count(request.job_ids(), id) == 0)
      lost.push_back(id);
  }
  for (const auto& id : lost) {
    log_warning("job {} has ended without an epilog", id);
    end(id);
  }
  gres_count_ = request.gres_count();
  v1::CheckSlurmNodeResponse response;
  if (!switches_.is_off(Feature::checks)) {
    CheckOrder order{.fresh = request.fresh(), .deadline = deadline};
    order.gpus.set_gres_count(request.gres_count());
    *response.mutable_verdict() = health_.check(order);
  }
  *response.mutable_drain() = drain_policy();
  return response;
}

}  // namespace preheat::daemon
