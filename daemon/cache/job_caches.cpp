#include "daemon/cache/job_caches.h"

#include "common/feature_switches.h"
#include "daemon/base/log.h"
#include "daemon/cache/model/layout.h"

namespace preheat::daemon::cache {
namespace {

/// Even without a store, an agent needs a moment to start and to watch what is there.
constexpr auto least_start_time = 1s;
/// For a reply to arrive.
constexpr auto reply_time = 250ms;

Seconds restore_wait_of(const Config& config) {
  return config.sharing.store.empty() ? Seconds(2s) : config.sharing.restore_wait;
}

std::int64_t nanoseconds_of(Deadline time) {
  return std::chrono::nanoseconds(time.time_since_epoch()).count();
}

/// Slurm's GPUs are held whether or not they are used. Outside Slurm, only a use shows any.
std::uint32_t gpus_held_by(const v1::Job& job) {
  if (is_slurm_job(job.id())) return job.gpu_count();
  return job.activity().has_first_gpu_use_seconds() ? std::max(job.gpu_count(), 1U) : 0;
}

}  // namespace

Seconds JobCaches::time_limit() const {
  return std::max<Seconds>(restore_wait_of(config_), least_start_time) + reply_time;
}

bool JobCaches::is_within_quota(uid_t uid) const {
  const bool has_jobs = jobs_.cache_users().contains(uid);
  return statistics_.quotas().admits_job(uid, statistics_.usage_of(uid).used(), has_jobs);
}

void JobCaches::admit(const std::string& id, uid_t uid, Deadline deadline) {
  storage_.require_room();
  if (is_slurm_job(id)) storage_.require_visible();
  if (!is_within_quota(uid)) {
    internal::AgentRequest request;
    request.mutable_refresh();
    try {
      agents_.call(uid, request, deadline);
    } catch (const Error& error) {
      log_warning("uid {}: cannot make room for a job: {}", uid, error.what());
    }
  }
  if (!is_within_quota(uid)) {
    throw Unmanaged("over_limit",
                    "the user's caches are over their limit, and running jobs may still need what "
                    "they hold");
  }
  jobs_.update(id, [](JobRow& job) { job.caches = JobRow::Caches::admitted; });
  statistics_.note_job_start(uid);
}

v1::JobEnvironment JobCaches::prepare(const std::string& id, uid_t uid, Deadline deadline) {
  if (FeatureSwitches(config_.run_dir).is_off(Feature::caches)) {
    throw Unmanaged("disabled", "caches are disabled on this node; see preheat enable");
  }
  const auto platform = inventory_.current().platform;
  if (!platform) throw Unmanaged("no_inventory", "the node's devices are not known yet");
  const auto give_up_at = std::min(after(time_limit()), deadline - reply_time);
  const auto reply_by = give_up_at - reply_time;
  admit(id, uid, reply_by);

  internal::AgentRequest request;
  auto& start = *request.mutable_start_job();
  start.set_job_id(id);
  *start.mutable_platform() = *platform;
  start.set_restore_until_nanoseconds(
      nanoseconds_of(std::min(after(restore_wait_of(config_)), reply_by)));
  start.set_reply_by_nanoseconds(nanoseconds_of(reply_by));
  std::set<std::string> private_tools;
  try {
    const auto reply = agents_.call(uid, request, give_up_at);
    private_tools = {reply.private_tools().begin(), reply.private_tools().end()};
  } catch (const std::exception& error) {
    jobs_.update(id, [](JobRow& job) { job.caches = JobRow::Caches::none; });
    agents_.dismiss(uid);
    if (dynamic_cast<const Unmanaged*>(&error) != nullptr) throw;
    throw Unmanaged("keeper_failed", error.what());  // A released label.
  }
  return job_environment(storage_.path_for_jobs(uid), *platform, config_.cache.tools, id,
                         private_tools);
}

void JobCaches::ask_agent(const internal::AgentRequest& request, v1::Job& job) {
  auto& activity = *job.mutable_activity();
  try {
    const auto reply = agents_.call(job.uid(), request, after(3s));
    activity = reply.job();
    if (job.name().empty()) job.set_name(reply.job_name());
    if (is_slurm_job(job.id())) job.set_array_task(reply.array_task());
  } catch (const std::exception& error) {
    log_warning("uid {}: a job's counts are missing: {}", job.uid(), error.what());
    activity.set_counts_incomplete(true);
  }
  if (const auto gpus = gpus_held_by(job); gpus > 0 && activity.has_estimated_saving()) {
    auto& saving = *activity.mutable_estimated_saving();
    saving.set_gpu_seconds(saving.seconds() * gpus);
  }
}

void JobCaches::describe(v1::Job& job) {
  internal::AgentRequest request;
  request.set_describe_job(job.id());
  ask_agent(request, job);
}

void JobCaches::finish(v1::Job& job) {
  internal::AgentRequest request;
  request.set_finish_job(job.id());
  ask_agent(request, job);
  if (job.activity().has_estimated_saving())
    statistics_.add_saving(job.uid(), job.activity().estimated_saving());
}

}  // namespace preheat::daemon::cache
