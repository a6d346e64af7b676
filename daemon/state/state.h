/// What the daemon remembers across restarts, in one SQLite file.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <optional>
#include <string>
#include <vector>

#include "daemon/base/wall_clock.h"
#include "daemon/state/state_file.h"
#include "preheat/v1/bench.pb.h"
#include "preheat/v1/health.pb.h"
#include "preheat/v1/node_service.pb.h"
#include "preheat/v1/state.pb.h"

namespace preheat::daemon {

/// A full disk, a damaged file or a jump of the clock never stops the daemon, and health() tells of
/// them. Jobs, verdicts, cache totals and values wait in memory while they cannot be stored. Safe
/// from any thread.
class State {
 public:
  /// Takes the directory's lock. Throws like StateFile. It keeps `max_jobs` of Slurm's jobs, and a
  /// fifth as many of `preheat run`.
  State(const fs::path& directory, std::int64_t max_jobs);

  /// False when it could not be stored.
  bool add_result(const v1::BenchResult& result);
  /// Newest first, in the order of their arrival, whatever the clock did.
  [[nodiscard]] std::vector<v1::BenchResult> results(v1::Benchmark benchmark, std::uint32_t limit);
  /// The last result for each benchmark, back end and precision, oldest first.
  [[nodiscard]] std::vector<v1::BenchResult> latest_results();

  /// The same three for this node's results of users' runs. Without a uid, every user's.
  bool add_user_result(const v1::BenchResult& result);
  [[nodiscard]] std::vector<v1::BenchResult> user_results(std::optional<uid_t> uid,
                                                          v1::Benchmark benchmark,
                                                          std::uint32_t limit);
  [[nodiscard]] std::vector<v1::BenchResult> latest_user_results();

  void add_verdict(const v1::Verdict& verdict);
  /// Newest first.
  [[nodiscard]] std::vector<v1::Verdict> verdicts(std::uint32_t limit);

  void save_job(const v1::StoredJob& job);
  [[nodiscard]] std::optional<v1::StoredJob> find_job(const std::string& id);
  [[nodiscard]] std::vector<v1::StoredJob> running_jobs();
  /// Those that run or have ended within the period, the latest first. Without a uid, every user's.
  [[nodiscard]] v1::ListJobsResponse list_jobs(Seconds period, std::optional<uid_t> uid);
  /// The same, of those for which a culprit was found.
  [[nodiscard]] std::vector<v1::DiagnosedJob> diagnosed_jobs(Seconds period,
                                                             std::optional<uid_t> uid,
                                                             std::size_t limit);

  void save_user_cache(const v1::StoredAccount& account);
  [[nodiscard]] std::vector<v1::StoredAccount> user_caches();

  void save_value(const std::string& name, const std::string& value);
  /// Empty when there is none.
  [[nodiscard]] std::string value(const std::string& name);

  /// Drops jobs that ended over 30 days ago, and the oldest rows of a table that has grown too
  /// long.
  void forget_old();

  /// How old a time stamp must look to be this old, given the clock's jumps.
  [[nodiscard]] Seconds stretch(Seconds age);
  /// Watches the file, its size and the clock. For one thread, about once a second.
  void maintain();

  struct Health {
    StateFile::Health file;
    std::uint64_t jumps_forward = 0;
    std::uint64_t jumps_back = 0;
    /// For an operator.
    std::vector<std::string> problems;
  };
  [[nodiscard]] Health health() const;

 private:
  /// In the order of list_jobs(), for as long as `visit` returns true.
  void visit_jobs(Seconds period, std::optional<uid_t> uid,
                  const std::function<bool(const v1::Job&)>& visit);
  struct ClockWatch {
    JumpLog log;
    std::uint64_t jumps_forward = 0;
    std::uint64_t jumps_back = 0;
  };

  /// Stores the reading after a jump, and when told to.
  void watch_clock(bool stores);

  template <typename Message>
  std::vector<Message> select(const std::string& statement, const Database::Row& parameters = {}) {
    std::vector<Message> messages;
    for (const auto& row : file_.run(statement, parameters).value_or(std::vector<std::string>{})) {
      if (!messages.emplace_back().ParseFromString(row)) messages.pop_back();
    }
    return messages;
  }

  StateFile file_;
  std::int64_t max_jobs_;
  std::atomic<std::int64_t> jobs_since_forgetting_ = 0;
  Guarded<ClockWatch> clock_;
  std::atomic<std::uint64_t> verdicts_added_ = 0;
};

}  // namespace preheat::daemon
