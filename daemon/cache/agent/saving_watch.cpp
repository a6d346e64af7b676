#include "daemon/cache/agent/saving_watch.h"

#include <ctime>

#include "common/digest.h"

namespace preheat::daemon::cache {
namespace {

using namespace std::chrono_literals;

constexpr Clock::duration shortest_sample_interval = 25ms;
constexpr Clock::duration longest_sample_interval = 30s;
/// So many uses may wait while the worker is stuck.
constexpr std::size_t max_waiting_uses = 100'000;

Clock::duration thread_cpu_time() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

bool was_written_long_ago(const TreeWatcher& watcher, const std::string& path) {
  const auto file = watcher.files().find(path);
  if (file == watcher.files().end()) return false;
  const std::chrono::nanoseconds modified(file->second.stamp.modified_nanoseconds);
  return std::chrono::system_clock::now().time_since_epoch() - modified > 3s;
}

}  // namespace

SavingWatch::SavingWatch(EventLoop& loop, AgentState& state,
                         const EventLoop::ErrorHandler& on_error)
    : loop_(loop), state_(state), worker_(on_error), timer_(loop, [this] { take_sample(); }) {
  state_.cache.on_use = [this](const TreeWatcher::Changes& changes) { note_changes(changes); };
}

void SavingWatch::start_job(const std::string& id, const RunningJob& job) {
  const auto start = job.started_at.value_or(Clock::now());
  Job watched{.clock = BusyClock(start), .is_seen_from_start = job.started_at.has_value()};
  if (job.activity.restored_entries() > 0 && start > job.restore_began_at)
    watched.restore_wait = start - job.restore_began_at;
  jobs_.insert_or_assign(id, std::move(watched));
  last_activity_ = Clock::now();
  request_sample(after(shortest_sample_interval));
}

void SavingWatch::describe(const std::string& id, v1::JobActivity& activity) const {
  const auto job = jobs_.find(id);
  if (job == jobs_.end() || !job->second.is_seen_from_start) return;
  const auto& estimate = job->second.estimate;
  const double saved = estimate.saved_seconds().value_or(0) - job->second.restore_wait.count();
  if (saved > 0) activity.mutable_estimated_saving()->set_seconds(saved);
  if (const auto compiled = estimate.compile_seconds())
    activity.set_compile_seconds_at_most(*compiled);
}

void SavingWatch::settle(const std::string& id) {
  const auto job = jobs_.find(id);
  if (job == jobs_.end() || uses_.empty()) return;
  job->second.clock.advance(Clock::now(), {}, true);
  settle_uses();
}

void SavingWatch::note_changes(const TreeWatcher::Changes& changes) {
  const auto now = Clock::now();
  bool is_news = false;
  for (const auto& [kind, path] : changes) {
    if (kind == TreeWatcher::Change::Kind::removed || uses_.size() >= max_waiting_uses) continue;
    const bool is_write = kind == TreeWatcher::Change::Kind::written;
    const auto path_digest = digest(path);
    const auto is_new_to = [&](const auto& job) {
      return is_write || !job.second.opened.contains(path_digest);
    };
    if (std::ranges::none_of(jobs_, is_new_to)) continue;
    const auto [key, role] = state_.tool_set.membership(path);
    if (role.scratch || (is_write && role.touched)) continue;
    const bool is_late = is_write && was_written_long_ago(state_.cache.watcher(), path);
    uses_.push_back({now, is_write, is_late, std::string(key), path_digest});
    is_news = true;
  }
  if (!is_news) return;
  last_activity_ = now;
  request_sample(now);
}

void SavingWatch::request_sample(Deadline due) { timer_.request(std::max(due, earliest_sample_)); }

void SavingWatch::take_sample() {
  if (jobs_.empty()) uses_.clear();
  if (jobs_.empty() || std::exchange(is_sampling_, true)) return;
  worker_.post([this] {
    const auto time = Clock::now();
    const auto began = thread_cpu_time();
    auto processes = read_job_processes();
    loop_.post([this, processes = std::move(processes), time, cost = thread_cpu_time() - began] {
      record_sample(processes, time, cost);
    });
  });
}

void SavingWatch::record_sample(ProcessesByJob processes, Clock::time_point time,
                                Clock::duration cost) {
  is_sampling_ = false;
  // A process that this sample misses is unknown to the next, so its last uses are settled now.
  state_.catch_up();
  for (auto& [id, job] : jobs_) job.clock.advance(time, processes[id], !uses_.empty());
  settle_uses();
  // A twentieth of a core while the caches are in use, after a short burst, and ever less later.
  const auto now = Clock::now();
  earliest_sample_ = std::max(earliest_sample_, now - 2s) + 20 * cost;
  const auto pause = std::clamp<Clock::duration>((now - last_activity_) / 20,
                                                 shortest_sample_interval, longest_sample_interval);
  request_sample(now + std::max(pause, 30 * cost));
}

void SavingWatch::settle_uses() {
  for (const auto& use : std::exchange(uses_, {})) {
    const auto* record = state_.cache.ledger().find(use.key);
    if (record == nullptr || record->shape.content_files == 0) continue;
    use.is_write ? settle_write(use, *record) : settle_read(use, *record);
  }
}

SavingWatch::Job* SavingWatch::only_job(const std::function<bool(const Job&)>& test) {
  Job* found = nullptr;
  for (auto& [id, job] : jobs_) {
    if (test(job) && std::exchange(found, &job) != nullptr) return nullptr;
  }
  return found;
}

/// File events name no process. A write is taken for a job's if no other was busy.
void SavingWatch::settle_write(const Use& use, const Record& record) {
  for (auto& [id, job] : jobs_) job.opened.insert(use.path_digest);
  if (!record.shape.counted) return;
  const auto& tool = record.shape.tool->name();
  auto* writer =
      only_job([&](const Job& job) { return jobs_.size() == 1 || job.clock.was_busy(); });
  std::optional<v1::CompileCost> cost;
  for (auto& [id, job] : jobs_) {
    const auto moment = job.clock.moment_at(use.time);
    const auto command = job.clock.main_command(use.time);
    if (&job == writer && job.is_seen_from_start && command && !use.is_late) {
      cost = job.estimate.note_write(tool, use.key, moment, *command);
    } else {
      job.estimate.note_other_use(tool, moment);
    }
  }
  state_.cache.ledger().note_cost(use.key, cost);
}

/// A read is taken for a job's if no other runs the command that compiled the entry.
void SavingWatch::settle_read(const Use& use, const Record& record) {
  const auto& cost = record.entry.cost();
  const auto* reader = only_job([&](const Job& job) {
    return record.entry.has_cost() && job.clock.find_command(cost.command());
  });
  for (auto& [id, job] : jobs_) {
    if (!job.opened.insert(use.path_digest).second) continue;
    const auto moment = job.clock.latest_moment_at(use.time);
    job.estimate.note_load(moment);
    if (!record.shape.counted || job.estimate.has_written(use.key)) continue;
    const auto& tool = record.shape.tool->name();
    if (&job == reader) {
      job.estimate.note_hit(tool, use.key, moment, *job.clock.find_command(cost.command()), cost);
    } else {
      job.estimate.note_other_use(tool, moment);
    }
  }
}

}  // namespace preheat::daemon::cache
