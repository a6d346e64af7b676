#include "daemon/cache/model/busy_clock.h"

#include <algorithm>
#include <utility>

#include "common/units.h"

namespace preheat::daemon::cache {
namespace {

/// A job that is busy for less of an interval is only polling.
constexpr double least_busy_fraction = 0.25;
constexpr double max_carried_seconds = 0.05;
/// Several ticks, since one interval may hold none.
constexpr double recent_seconds = 0.05;
/// More than one tick.
constexpr double least_work_seconds = 0.015;
/// A process with this much CPU time is no mere launcher, whatever the others have.
constexpr double real_work_seconds = 0.5;

double seconds_between(Clock::time_point from, Clock::time_point to) {
  return std::max(0.0, Seconds(to - from).count());
}

}  // namespace

void BusyClock::advance(Clock::time_point time, const std::vector<JobProcess>& processes,
                        bool used_caches) {
  // A child's time passes to its parent, so the sum falls only when a topmost process ends.
  double cpu = 0;
  double queued = 0;
  ended_ = std::exchange(running_, {});
  for (const auto& each : ended_)
    cpu -= each.process.cpu_seconds + each.process.children_cpu_seconds;
  std::vector<JobProcess> started;
  for (const auto& process : processes) {
    cpu += process.cpu_seconds + process.children_cpu_seconds;
    const auto known =
        std::ranges::find(ended_, process.pid, [](const auto& each) { return each.process.pid; });
    const bool is_known = known != ended_.end();
    queued +=
        std::max(0.0, process.queued_seconds - (is_known ? known->process.queued_seconds : 0));
    if (is_known && (process.command == known->process.command || process.command == 0)) {
      running_.push_back({process, known->start});
      running_.back().process.command = known->process.command;
      ended_.erase(known);
    } else {
      started.push_back(process);
    }
  }

  const double interval = seconds_between(now_.time, time);
  double work = carried_seconds_ + std::max(0.0, cpu) + queued;
  // The last work of a topmost process is not seen. It is taken to have gone on as before.
  has_unseen_work_ = cpu < -0.001;
  if (has_unseen_work_) work = std::max(work, interval * recent_rate_);
  const bool is_idle = !used_caches && work < least_busy_fraction * interval;
  const double busy = is_idle ? 0 : std::min(work, interval);
  carried_seconds_ = is_idle ? 0 : std::min(work - busy, max_carried_seconds);
  if (interval > 0) {
    const double weight = std::min(1.0, interval / recent_seconds);
    recent_rate_ += weight * (busy / interval - recent_rate_);
  }
  before_ = std::exchange(now_, {time, now_.busy_seconds + busy});

  for (const auto& process : started) {
    const auto start = std::max(process.started_at, before_.time);  // It may have called exec.
    running_.push_back(
        {process, {start, now_.busy_seconds - std::min(busy, seconds_between(start, time))}});
  }
  std::ranges::stable_sort(running_, {}, [](const Tracked& each) { return each.start.time; });
}

JobMoment BusyClock::moment_at(Clock::time_point time) const {
  if (!was_busy() || time >= now_.time)
    return {time, now_.busy_seconds + recent_rate_ * seconds_between(now_.time, time)};
  const double part =
      seconds_between(before_.time, time) / seconds_between(before_.time, now_.time);
  return {time, before_.busy_seconds + part * (now_.busy_seconds - before_.busy_seconds)};
}

JobMoment BusyClock::latest_moment_at(Clock::time_point time) const {
  if (!has_unseen_work_) return moment_at(time);
  return {time, before_.busy_seconds + seconds_between(before_.time, time)};
}

std::optional<JobCommand> BusyClock::main_command(Clock::time_point time) const {
  std::vector<Tracked> working;
  const auto has_worked = [&](const Tracked& each) {
    return each.start.time <= time && each.process.command != 0 &&
           each.process.cpu_seconds >= least_work_seconds;
  };
  std::ranges::copy_if(running_, std::back_inserter(working), has_worked);
  // Those that have just ended may still have been there, unless the next program had begun.
  if (working.empty() || working.back().start.time < before_.time)
    std::ranges::copy_if(ended_, std::back_inserter(working), has_worked);
  std::ranges::stable_sort(working, {}, [](const Tracked& each) { return each.start.time; });
  double most = 0;
  for (const auto& each : working) most = std::max(most, each.process.cpu_seconds);
  for (const auto& [process, start] : working) {
    if (process.cpu_seconds >= std::min(real_work_seconds, most / 5))
      return JobCommand{process.command, start};
  }
  return std::nullopt;
}

std::optional<JobCommand> BusyClock::find_command(std::uint64_t digest) const {
  for (const auto* list : {&running_, &ended_}) {
    for (const auto& [process, start] : *list) {
      if (process.command == digest) return JobCommand{digest, start};
    }
  }
  return std::nullopt;
}

}  // namespace preheat::daemon::cache
