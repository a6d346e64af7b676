/// What happens at the start and the end of any job, under Slurm or `preheat run`.
#pragma once

#include <sys/types.h>

#include <mutex>
#include <optional>
#include <string>

#include "common/messages.h"
#include "daemon/cache/job_caches.h"

namespace preheat::daemon {

struct NewJob {
  std::string id;
  uid_t uid = 0;
  gid_t gid = 0;
  /// The job ends with this process at the latest.
  std::optional<pid_t> owner;
  /// A Slurm host list.
  std::string nodes;
  /// As in v1::Job.
  std::string name;
  std::uint32_t gpu_count = 0;
};

/// A start is add(), then give_caches() or refuse_caches(), then let_run(). Safe from any thread.
class JobHooks {
 public:
  /// Takes up the jobs that were running when the daemon last stopped.
  JobHooks(State& state, JobTable& jobs, cache::JobCaches& caches, cache::CacheCounters& counters);

  /// Throws like JobTable::add.
  void add(const NewJob& job);
  /// Returns before the deadline. Trouble with the caches makes the job unmanaged.
  [[nodiscard]] v1::JobEnvironment give_caches(const NewJob& job,
                                               Deadline deadline = Deadline::max());
  /// Also for a job that is running. Each job is counted once.
  v1::JobEnvironment refuse_caches(const std::string& id, const cache::Unmanaged& reason);
  /// Stores the job as running, with the verdict on its GPUs if there is one.
  void let_run(const std::string& id, const v1::Verdict& verdict = {});

  /// Throws Fault::not_found. A job that has ended already keeps its record.
  v1::Job finish(const std::string& id, double callers_delay_seconds = 0);
  /// Amends the record of a job that has ended, unless it has been started again.
  void set_diagnosis(const std::string& id, const google::protobuf::Timestamp& started_at,
                     const v1::Diagnosis& diagnosis);
  /// The prolog has turned a job away, for the reason in its verdict.
  void note_requeue(const std::string& id);
  /// Ends the jobs whose owners are gone. For one thread.
  void finish_orphans();

  /// Throws Fault::not_found.
  [[nodiscard]] v1::Job describe(const std::string& id);
  [[nodiscard]] bool knows(const std::string& id) { return jobs_.find(id) || state_.find_job(id); }
  /// Throws Fault::not_found. Never waits for an agent.
  [[nodiscard]] uid_t user_of(const std::string& id) { return record_of(id).uid(); }

 private:
  [[nodiscard]] v1::Job record_of(const std::string& id);

  State& state_;
  JobTable& jobs_;
  cache::JobCaches& caches_;
  cache::CacheCounters& counters_;
  uid_t last_orphans_user_ = 0;
  const google::protobuf::Timestamp made_at_ = timestamp_now();
  /// The last jobs that were turned away, for when they come back. A prolog must not wait for the
  /// database.
  Guarded<v1::JobReport> requeues_;
  /// Keeps an amended record from replacing a newer one.
  std::mutex storing_;
};

}  // namespace preheat::daemon
