#include "daemon/state/state.h"

#include "common/messages.h"
#include "daemon/base/log.h"

namespace preheat::daemon {
namespace {

constexpr std::chrono::days job_retention{30};
constexpr std::int64_t max_results = 20'000;
constexpr std::int64_t max_verdicts = 10'000;
constexpr const char* clock_name = "clock";
/// For so long, a jump of the clock is among the node's problems.
constexpr std::chrono::days jump_notice{1};

Database::Blob blob(const google::protobuf::MessageLite& message) {
  return {message.SerializeAsString()};
}

}  // namespace

State::State(const fs::path& directory, std::int64_t max_jobs)
    : file_(directory), max_jobs_(max_jobs) {
  clock_.lock()->log = JumpLog(value(clock_name));
  watch_clock(true);
}

bool State::add_result(const v1::BenchResult& result) {
  const auto& request = result.request();
  return file_
      .run("INSERT INTO results (benchmark, backend, precision, message) VALUES (?, ?, ?, ?)",
           {request.benchmark(), request.backend(), request.precision(), blob(result)})
      .has_value();
}

std::vector<v1::BenchResult> State::results(v1::Benchmark benchmark, std::uint32_t limit) {
  return select<v1::BenchResult>(
      "SELECT message FROM results WHERE ?1 IN (0, benchmark) ORDER BY id DESC LIMIT ?2",
      {benchmark, limit});
}

std::vector<v1::BenchResult> State::latest_results() {
  return select<v1::BenchResult>(
      "SELECT message FROM results WHERE id IN "
      "(SELECT max(id) FROM results GROUP BY benchmark, backend, precision) ORDER BY id");
}

void State::add_verdict(const v1::Verdict& verdict) {
  // Those that wait are written in the order of their keys.
  file_.keep(fmt::format("verdict {:020}", ++verdicts_added_),
             {"INSERT INTO verdicts (message) VALUES (?)", {blob(verdict)}});
}

std::vector<v1::Verdict> State::verdicts(std::uint32_t limit) {
  return select<v1::Verdict>("SELECT message FROM verdicts ORDER BY id DESC LIMIT ?", {limit});
}

void State::save_job(const v1::StoredJob& job) {
  const auto& id = job.job().id();
  if (job.job().has_finished_at()) ++jobs_since_forgetting_;
  file_.keep("job " + id, {"INSERT OR REPLACE INTO jobs VALUES (?, ?, ?)",
                           {id, job.job().finished_at().seconds(), blob(job)}});
}

std::optional<v1::StoredJob> State::find_job(const std::string& id) {
  const auto bytes = file_.find("job " + id, "SELECT message FROM jobs WHERE id = ?", {id});
  v1::StoredJob job;
  if (!bytes || !job.ParseFromString(*bytes)) return std::nullopt;
  return job;
}

std::vector<v1::StoredJob> State::running_jobs() {
  return select<v1::StoredJob>("SELECT message FROM jobs WHERE finished_at = 0");
}

void State::save_user_cache(const v1::StoredAccount& account) {
  file_.keep(fmt::format("account {}", account.uid()),
             {"INSERT OR REPLACE INTO accounts VALUES (?, ?)", {account.uid(), blob(account)}});
}

std::vector<v1::StoredAccount> State::user_caches() {
  return select<v1::StoredAccount>("SELECT message FROM accounts");
}

void State::save_value(const std::string& name, const std::string& value) {
  file_.keep("value " + name, {.statement = "INSERT OR REPLACE INTO named_values VALUES (?, ?)",
                               .parameters = {name, Database::Blob{value}},
                               .is_vital = true});
}

std::string State::value(const std::string& name) {
  return file_.find("value " + name, "SELECT value FROM named_values WHERE name = ?", {name})
      .value_or("");
}

void State::forget_old() {
  jobs_since_forgetting_ = 0;
  const auto now = read_clocks().wall;  // First, so that stretch() sees any jump that it holds.
  const auto oldest = static_cast<std::int64_t>((now - stretch(job_retention)).count());
  file_.run("DELETE FROM jobs WHERE finished_at > 0 AND finished_at < ?", {oldest});
  // Any user can start jobs with `preheat run`, which must not push out the records of Slurm's.
  for (const auto& [ids, most] :
       {std::pair("id < 'run-'", max_jobs_), {"id >= 'run-'", (max_jobs_ + 4) / 5}}) {
    file_.run(fmt::format("DELETE FROM jobs WHERE rowid IN (SELECT rowid FROM jobs WHERE {} "
                          "ORDER BY +rowid DESC LIMIT -1 OFFSET ?) AND +finished_at > 0",
                          ids),
              {most});
  }
  file_.run("DELETE FROM results WHERE id <= (SELECT max(id) FROM results) - ?", {max_results});
  file_.run("DELETE FROM verdicts WHERE id <= (SELECT max(id) FROM verdicts) - ?", {max_verdicts});
  watch_clock(true);
}

void State::watch_clock(bool stores) {
  std::string stored;
  {
    const auto clock = clock_.lock();
    const auto jump = clock->log.observe(read_clocks());
    if (!jump && !stores) return;
    if (jump) {
      ++(*jump > Seconds::zero() ? clock->jumps_forward : clock->jumps_back);
      log_warning("{}; that does not count as the age of any cache or job", describe_jump(*jump));
    }
    stored = clock->log.stored();
  }
  save_value(clock_name, stored);
}

Seconds State::stretch(Seconds age) {
  watch_clock(false);
  return clock_.lock()->log.stretch(age);
}

void State::maintain() {
  file_.maintain();
  if (jobs_since_forgetting_ > max_jobs_ / 10) forget_old();
  // A write that does not wait may have been the last to fail, so another tells when they work.
  watch_clock(!file_.health().problem.empty());
}

State::Health State::health() const {
  Health health{.file = file_.health()};
  if (!health.file.problem.empty()) {
    health.problems.push_back("history is not being stored: " + health.file.problem);
  }
  if (const auto& names = health.file.set_aside; !names.empty()) {
    health.problems.push_back(
        fmt::format("the database was damaged, and some history may be missing; delete {} once "
                    "you know why",
                    (file_.path().parent_path() / names.back()).string()));
  }
  const auto clock = clock_.lock();
  health.jumps_forward = clock->jumps_forward;
  health.jumps_back = clock->jumps_back;
  if (const auto jump = clock->log.jump_within(jump_notice)) {
    health.problems.push_back(describe_jump(*jump) + "; check the node's time service");
  }
  return health;
}

}  // namespace preheat::daemon
