#include "daemon/hooks/slurm_hooks.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <future>

#include "common/checks/requeue.h"
#include "common/messages.h"
#include "common/run_directory.h"
#include "common/slurm/run_files.h"
#include "common/text.h"
#include "daemon/base/log.h"
#include "daemon/health/gpu_selection.h"

namespace preheat::daemon {
namespace {

constexpr const char* prolog_file = ".slurm";
constexpr const char* environment_file = ".offer";

std::set<std::string> ids_with_files(const fs::path& directory) {
  std::set<std::string> ids;
  for (const fs::path name : names_in(directory)) {
    if (name.extension() == prolog_file && is_slurm_job(name.stem())) ids.insert(name.stem());
  }
  return ids;
}

NewJob new_job(const v1::SlurmJob& job) {
  return {.id = job.id(),
          .uid = job.uid(),
          .gid = job.gid(),
          .nodes = job.nodes(),
          .gpu_count = static_cast<std::uint32_t>(health::gpu_names(job.gpus()).size())};
}

/// Without the marker the job still runs, so errors are ignored.
void make_marker_for(uid_t uid, const fs::path& path) {
  if (mkdir(path.parent_path().c_str(), 0755) == 0) chmod(path.parent_path().c_str(), 0755);
  unlink(path.c_str());
  if (mkfifo(path.c_str(), 0600) != 0) return;
  const std::array<timespec, 2> never{};
  const bool is_ready =
      utimensat(AT_FDCWD, path.c_str(), never.data(), 0) == 0 && lchown(path.c_str(), uid, -1) == 0;
  if (!is_ready) unlink(path.c_str());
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

SlurmHooks::SlurmHooks(const Config& config, JobTable& jobs, JobHooks& job_hooks,
                       const cache::JobCaches& caches, health::Health& health)
    : config_(config),
      switches_(config.run_dir),
      jobs_(jobs),
      job_hooks_(job_hooks),
      caches_(caches),
      health_(health) {
  make_own_directory(jobs_directory(config_.run_dir), 0755);
  // Before the first call is served, so that no check finds a job's GPU free.
  for (const auto& id : ids_with_files(jobs_directory(config_.run_dir))) adopt(id);
}

fs::path SlurmHooks::file_of(const std::string& id, const char* extension) const {
  return jobs_directory(config_.run_dir) / (id + extension);
}

v1::DrainPolicy SlurmHooks::drain_policy() const {
  auto policy = config_.drain;
  if (switches_.is_off(Feature::drain)) policy.set_enabled(false);
  return policy;
}

Seconds SlurmHooks::start_time_limit() const {
  return std::max<Seconds>(config_.check.timeout, caches_.time_limit());
}

v1::StartSlurmJobResponse SlurmHooks::start(const v1::SlurmJob& job) {
  const auto& id = job.id();
  if (!is_slurm_job(id))
    fail(Fault::bad_input, "job id: \"{}\" is not a number", printable(id, 40));
  if (job.uid() == UINT32_MAX || job.gid() == UINT32_MAX)
    fail(Fault::bad_input, "-1 is no uid or gid");
  if (const auto earlier = jobs_.find(id); earlier && earlier->state == JobRow::State::running) {
    job_hooks_.finish(id);  // Requeued, and its epilog was lost.
  }
  job_hooks_.add(new_job(job));
  v1::StartSlurmJobResponse response;
  try {
    health::CheckOrder order{.job_id = id, .gpus = job.gpus()};
    order.gpus.set_gres_count(gres_count_);
    health_.allocate(id, order.gpus);
    const bool covered = is_in_rollout(job, config_.rollout);
    std::future<v1::Verdict> verdict;
    if (covered && !switches_.is_off(Feature::checks)) {
      verdict = std::async(std::launch::async, [&] { return health_.check(order); });
    }
    const auto environment =
        covered ? job_hooks_.give_caches(new_job(job))
                : job_hooks_.refuse_caches(
                      id, {"rollout", "preheat is not enabled for this user or partition"});
    if (!environment.user_directory().empty()) {
      make_marker_for(job.uid(), unreachable_marker(config_.run_dir, id));
    }
    if (verdict.valid()) *response.mutable_verdict() = verdict.get();
    *response.mutable_drain() = drain_policy();
    replace_file(file_of(id, environment_file), environment.SerializeAsString(), 0644,
                 Durability::process_crash);
  } catch (const std::exception& error) {
    log_warning("job {} runs unmanaged: {}", id, error.what());
  }
  job_hooks_.let_run(id, response.verdict());
  return response;
}

v1::Job SlurmHooks::describe(const std::string& id) {
  auto job = job_hooks_.describe(id);
  const auto row = jobs_.find(id);
  if (!row || row->state != JobRow::State::running || !row->is_allocated ||
      (row->gpus && row->gpus->empty()) || was_turned_away(job)) {
    return job;
  }
  // The SPANK plugin asks a moment after the error that ended the job.
  health_.catch_up(after(500ms));
  health::JobPeriod period{.started_at = job.started_at(), .finished_at = timestamp_now()};
  if (row->gpus) period.gpus = health_.find_gpus(*row->gpus);
  if (auto diagnosis = health_.diagnose(period);
      diagnosis.culprit() != v1::Diagnosis::NOTHING_FOUND) {
    *job.mutable_diagnosis() = std::move(diagnosis);
  }
  return job;
}

std::optional<EndedJob> SlurmHooks::note_end(const std::string& id, bool has_failed) {
  const auto row = jobs_.find(id);
  if (!row || !row->is_allocated || (row->gpus && row->gpus->empty())) return std::nullopt;
  const auto& job = row->record.job();
  if (was_turned_away(job)) return std::nullopt;
  EndedJob ended{.id = id, .period = {.started_at = job.started_at()}, .has_failed = has_failed};
  if (row->gpus) ended.period.gpus = health_.find_gpus(*row->gpus);
  health_.note_end_of_job(ended.period.gpus, has_failed);
  ended.period.finished_at = timestamp_now();
  const bool has_rollout = !config_.rollout.users.empty() || !config_.rollout.partitions.empty();
  if (ended.period.gpus.empty()) {
    ended.no_check_reason = "preheat cannot tell which GPUs the job had";
  } else if (switches_.is_off(Feature::checks) || (has_rollout && !job.has_verdict())) {
    ended.no_check_reason = "checks are off for this job";
  }
  if (const auto diagnosis = diagnoses_.first_diagnosis(ended)) {
    jobs_.update(
        id, [&](JobRow& each) { *each.record.mutable_job()->mutable_diagnosis() = *diagnosis; });
  }
  return ended;
}

v1::Job SlurmHooks::finish(const std::string& id, bool has_failed) {
  std::error_code ignored;
  for (const char* extension : {environment_file, prolog_file})
    fs::remove(file_of(id, extension), ignored);
  note_unreachable_caches(id);
  fs::remove(unreachable_marker(config_.run_dir, id), ignored);
  auto ended = note_end(id, has_failed);
  auto job = job_hooks_.finish(id);
  if (ended) diagnoses_.follow_up(std::move(*ended));
  return job;
}

void SlurmHooks::note_unreachable_caches(const std::string& id) {
  struct stat marker {};
  if (lstat(unreachable_marker(config_.run_dir, id).c_str(), &marker) != 0 || marker.st_mtime == 0)
    return;
  const auto reason = fmt::format("a task could not reach {}, as in a container that lacks it",
                                  (config_.run_dir / "cache").string());
  job_hooks_.refuse_caches(id, {"unreachable", reason});
}

std::optional<v1::SlurmJob> SlurmHooks::read_prolog_file(const std::string& id) const {
  v1::SlurmJob job;
  const auto file = try_read_file(file_of(id, prolog_file));
  if (!file || !job.ParseFromString(*file) || job.id() != id) return std::nullopt;
  return job;
}

void SlurmHooks::follow_gres_order() {
  const auto setup = read_slurm_setup(config_.run_dir);
  if (!setup || !setup->has_gres_order() || !setup->gres_order().problem().empty()) return;
  const auto order = setup->gres_order().SerializeAsString();
  if (std::exchange(gres_order_, order) == order) return;
  for (const auto& id : running_since(Clock::now())) {
    if (const auto job = read_prolog_file(id)) health_.allocate(id, job->gpus());
  }
}

void SlurmHooks::adopt(const std::string& id) {
  const auto from_file = read_prolog_file(id);
  if (!from_file) return;
  const auto& job = *from_file;
  const bool is_known = jobs_.find(id).has_value();
  if (!is_known) job_hooks_.add(new_job(job));
  health_.allocate(id, job.gpus());
  health_.note_late_job();
  if (is_known) return;
  // It may have its caches from an earlier daemon, whose record of it is lost.
  v1::JobEnvironment environment;
  if (environment.ParseFromString(try_read_file(file_of(id, environment_file)).value_or("")) &&
      !environment.user_directory().empty()) {
    jobs_.update(id, [](JobRow& row) { row.caches = JobRow::Caches::in_use; });
  } else {
    job_hooks_.refuse_caches(id, {"daemon_away", "preheatd did not respond to its prolog"});
  }
  job_hooks_.let_run(id);
}

std::vector<std::string> SlurmHooks::running_since(Clock::time_point time) const {
  std::vector<std::string> ids;
  for (const auto& row :
       jobs_.select([&](const JobRow& each) { return each.known_since < time; })) {
    if (is_slurm_job(row.id()) && row.state == JobRow::State::running) ids.push_back(row.id());
  }
  return ids;
}

void SlurmHooks::reconcile() {
  follow_gres_order();
  const auto listed_at = Clock::now();
  auto files = ids_with_files(jobs_directory(config_.run_dir));
  const auto were_without_files = std::exchange(jobs_without_files_, {});
  for (const auto& id : running_since(listed_at)) {
    note_unreachable_caches(id);
    if (files.contains(id)) continue;
    if (were_without_files.contains(id)) {
      finish(id);
    } else {
      jobs_without_files_.insert(id);
    }
  }
  std::erase_if(files, [&](const std::string& id) { return jobs_.find(id).has_value(); });
  for (const auto& id : files) {
    if (unclaimed_files_.contains(id)) adopt(id);
  }
  unclaimed_files_ = std::move(files);
}

v1::CheckSlurmNodeResponse SlurmHooks::check_node(const v1::CheckSlurmNodeRequest& request,
                                                  Deadline deadline) {
  // A job that came after Slurm was asked is not in its response.
  const auto asked_at =
      after(-Seconds(std::min(3600.0, std::max(0.0, request.age_seconds()))) - 200ms);
  for (const auto& id : running_since(asked_at)) {
    if (std::ranges::count(request.job_ids(), id) > 0) continue;
    log_warning("job {} has ended without an epilog", id);
    finish(id);
  }
  std::set unknown(request.job_ids().begin(), request.job_ids().end());
  std::erase_if(unknown, [&](const std::string& id) { return job_hooks_.knows(id); });
  health_.set_unknown_jobs(std::move(unknown));
  gres_count_ = request.gres_count();
  v1::CheckSlurmNodeResponse response;
  if (!switches_.is_off(Feature::checks)) {
    health::CheckOrder order{.fresh = request.fresh(), .deadline = deadline};
    order.gpus.set_gres_count(request.gres_count());
    const auto began_at = timestamp_now();
    *response.mutable_verdict() = health_.check(order);
    const bool awaits_load = request.sustained_load() && drain_policy().enabled();
    load_test_.apply(load_need(response.verdict(), began_at, awaits_load), deadline, response);
  }
  *response.mutable_drain() = drain_policy();
  return response;
}

}  // namespace preheat::daemon
