#include "daemon/cache/agent/start_barrier.h"

#include <algorithm>

namespace preheat::daemon::cache {

void StartBarrier::hold(const std::string& id, Deadline release_by, std::function<void()> reply) {
  const std::scoped_lock turn(turn_);
  (*jobs_.lock())[id] = {release_by, std::move(reply)};
}

void StartBarrier::add_running(const std::string& id) { (*jobs_.lock())[id] = {}; }

void StartBarrier::release(const std::string& id, Clock::time_point now) {
  std::function<void()> reply;
  {
    const std::scoped_lock turn(turn_);
    const auto jobs = jobs_.lock();
    const auto job = jobs->find(id);
    if (job == jobs->end() || !job->second.reply) return;
    reply = std::exchange(job->second, {.start = now}).reply;
  }
  reply();
}

Deadline StartBarrier::release_overdue(Clock::time_point now) {
  std::vector<std::string> overdue;
  auto next = Deadline::max();
  std::unique_lock turn(turn_);
  for (const auto jobs = jobs_.lock(); const auto& [id, job] : *jobs) {
    if (job.reply && job.start <= now) overdue.push_back(id);
    if (job.reply && job.start > now) next = std::min(next, job.start);
  }
  turn.unlock();
  for (const auto& id : overdue) release(id, now);
  return next;
}

std::vector<std::string> StartBarrier::jobs() const {
  std::vector<std::string> ids;
  for (const auto jobs = jobs_.lock(); const auto& [id, job] : *jobs) ids.push_back(id);
  return ids;
}

std::optional<Clock::time_point> StartBarrier::released_at(const std::string& id) const {
  const auto jobs = jobs_.lock();
  const auto job = jobs->find(id);
  if (job == jobs->end() || job->second.reply) return std::nullopt;
  return job->second.start;
}

Deadline StartBarrier::next_start() const {
  auto next = Deadline::max();
  for (const auto jobs = jobs_.lock(); const auto& [id, job] : *jobs)
    next = std::min(next, job.start);
  return next;
}

bool StartBarrier::any_running(const Jobs& jobs) {
  return std::ranges::any_of(jobs, [](const auto& job) { return !job.second.reply; });
}

bool StartBarrier::jobs_running() const { return any_running(*jobs_.lock()); }

bool StartBarrier::while_idle(const std::function<void()>& step) {
  std::unique_lock turn(turn_);
  const auto jobs = jobs_.lock();
  turn.unlock();
  if (any_running(*jobs)) return false;
  step();
  return true;
}

}  // namespace preheat::daemon::cache
