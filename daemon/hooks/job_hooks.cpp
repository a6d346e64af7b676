#include "daemon/hooks/job_hooks.h"

#include "common/messages.h"
#include "common/run_directory.h"
#include "common/text.h"
#include "daemon/base/log.h"
#include "daemon/jobs/process_identity.h"

namespace preheat::daemon {
namespace {

constexpr const char* requeues_name = "requeues";
constexpr int max_requeues = 64;

}  // namespace

JobHooks::JobHooks(State& state, JobTable& jobs, cache::JobCaches& caches,
                   cache::CacheCounters& counters)
    : state_(state), jobs_(jobs), caches_(caches), counters_(counters) {
  if (const auto requeues = requeues_.lock();
      !requeues->ParseFromString(state_.value(requeues_name))) {
    requeues->Clear();
  }
  for (const auto& stored : state_.running_jobs()) {
    const bool is_managed = stored.job().unmanaged_reason().empty();
    jobs_.add({.record = stored,
               .state = JobRow::State::running,
               .caches = is_managed ? JobRow::Caches::in_use : JobRow::Caches::none,
               .known_since = Clock::now()});
  }
}

void JobHooks::add(const NewJob& job) {
  JobRow row{.known_since = Clock::now()};
  row.record.set_gid(job.gid);
  row.record.set_nodes(job.nodes);
  if (job.owner) *row.record.mutable_owner() = identify_process(*job.owner);
  row.record.mutable_job()->set_id(job.id);
  row.record.mutable_job()->set_uid(job.uid);
  row.record.mutable_job()->set_node(short_host_name());
  row.record.mutable_job()->set_name(printable(job.name, 100));
  row.record.mutable_job()->set_gpu_count(job.gpu_count);
  for (const auto requeues = requeues_.lock(); const auto& earlier : requeues->nodes()) {
    if (earlier.id() != job.id || earlier.uid() != job.uid) continue;
    *row.record.mutable_job()->mutable_requeue() = earlier.requeue();
  }
  jobs_.add(std::move(row));
}

v1::JobEnvironment JobHooks::give_caches(const NewJob& job, Deadline deadline) {
  try {
    return caches_.prepare(job.id, job.uid, deadline);
  } catch (const cache::Unmanaged& unmanaged) {
    log_warning("job {} of uid {} runs unmanaged: {}", job.id, job.uid, unmanaged.what());
    return refuse_caches(job.id, unmanaged);
  }
}

v1::JobEnvironment JobHooks::refuse_caches(const std::string& id, const cache::Unmanaged& reason) {
  v1::JobEnvironment environment;
  environment.set_job_id(id);
  environment.set_unmanaged_reason(printable(reason.what()));
  environment.set_unmanaged_on_all_nodes(std::string_view(reason.label()) == "rollout");
  bool is_news = false;
  jobs_.update(id, [&](JobRow& row) {
    is_news = row.record.job().unmanaged_reason().empty();
    row.record.mutable_job()->set_unmanaged_reason(environment.unmanaged_reason());
  });
  if (is_news) counters_.count_unmanaged_job(reason.label());
  return environment;
}

void JobHooks::let_run(const std::string& id, const v1::Verdict& verdict) {
  const auto started = jobs_.update(id, [&](JobRow& row) {
    auto& job = *row.record.mutable_job();
    *job.mutable_started_at() = timestamp_now();
    job.set_delay_seconds(seconds_since(row.known_since));
    if (verdict.outcome() == v1::OUTCOME_UNSPECIFIED) return;
    *job.mutable_verdict() = verdict;
    // The history has the figures and the ports, and a month of jobs would otherwise be mostly
    // those.
    auto& findings = *job.mutable_verdict()->mutable_findings();
    findings.erase(std::remove_if(findings.begin(), findings.end(),
                                  [](const v1::Finding& each) {
                                    return each.has_component() && each.outcome() == v1::PASS;
                                  }),
                   findings.end());
    for (auto& finding : findings) {
      if (finding.outcome() == v1::PASS) finding.clear_figures();
    }
  });
  if (!started) return;
  // Stored before it can be finished, so that this record never replaces the final one.
  const std::scoped_lock lock(storing_);
  state_.save_job(started->record);
  jobs_.update(id, [](JobRow& row) { row.state = JobRow::State::running; });
}

v1::Job JobHooks::record_of(const std::string& id) {
  if (const auto row = jobs_.find(id); row && row->state != JobRow::State::starting)
    return row->record.job();
  if (auto stored = state_.find_job(id)) {
    auto& job = *stored->mutable_job();
    if (job.diagnosis().checking() && unix_seconds(job.finished_at()) < unix_seconds(made_at_)) {
      job.mutable_diagnosis()->set_checking(false);
      job.mutable_diagnosis()->set_unchecked_reason("preheatd was restarted");
    }
    return job;
  }
  fail(Fault::not_found, "{} has no record of job \"{}\"", short_host_name(), printable(id, 60));
}

v1::Job JobHooks::describe(const std::string& id) {
  auto job = record_of(id);
  const auto row = jobs_.find(id);
  if (row && row->state == JobRow::State::running && row->caches == JobRow::Caches::in_use) {
    caches_.describe(job);
  }
  return job;
}

v1::Job JobHooks::finish(const std::string& id, double callers_delay_seconds) {
  auto row = jobs_.begin_finish(id, timestamp_now());
  if (!row) return record_of(id);
  auto& job = *row->record.mutable_job();
  if (callers_delay_seconds > job.delay_seconds() && callers_delay_seconds < 3600) {
    job.set_delay_seconds(callers_delay_seconds);
  }
  if (row->caches == JobRow::Caches::in_use) caches_.finish(job);
  counters_.count_finished_job(job);
  const std::scoped_lock lock(storing_);
  state_.save_job(row->record);
  jobs_.remove_finished(id);
  return job;
}

void JobHooks::set_diagnosis(const std::string& id, const google::protobuf::Timestamp& started_at,
                             const v1::Diagnosis& diagnosis) {
  auto stored = state_.find_job(id);
  if (!stored || unix_seconds(stored->job().started_at()) != unix_seconds(started_at)) return;
  *stored->mutable_job()->mutable_diagnosis() = diagnosis;
  const std::scoped_lock lock(storing_);
  if (!jobs_.find(id)) state_.save_job(*stored);
}

void JobHooks::note_requeue(const std::string& id) {
  const std::scoped_lock lock(storing_);
  const auto row = jobs_.update(id, [](JobRow& each) {
    auto& job = *each.record.mutable_job();
    *job.mutable_requeue()->mutable_requeued_at() = timestamp_now();
    job.mutable_requeue()->set_reason(job.verdict().reason());
  });
  if (!row) return;
  state_.save_job(row->record);

  auto requeues = *requeues_.lock();
  auto& jobs = *requeues.mutable_nodes();
  if (jobs.size() >= max_requeues) jobs.erase(jobs.begin());
  auto& job = *jobs.Add();
  job.set_id(id);
  job.set_uid(row->uid());
  *job.mutable_requeue() = row->record.job().requeue();
  state_.save_value(requeues_name, requeues.SerializeAsString());
  *requeues_.lock() = std::move(requeues);
}

void JobHooks::finish_orphans() {
  auto owned = jobs_.select([](const JobRow& row) {
    return row.state == JobRow::State::running && row.record.has_owner();
  });
  // A user can stop their agent, and each of their jobs then takes its time-out. So a round is
  // short, and begins with the next user; the subtraction wraps around.
  std::ranges::stable_sort(
      owned, {}, [&](const JobRow& row) -> uid_t { return row.uid() - last_orphans_user_ - 1; });
  const auto deadline = after(1s);
  for (const auto& row : owned) {
    if (Clock::now() < deadline && !is_alive(row.record.owner()))
      last_orphans_user_ = finish(row.id()).uid();
  }
}

}  // namespace preheat::daemon
