#include "daemon/cache/agent/gpu_watch.h"

#include "daemon/cache/agent/gpu_use.h"

namespace preheat::daemon::cache {
namespace {

constexpr std::chrono::milliseconds shortest_gpu_poll(25);
constexpr std::chrono::hours longest_gpu_watch(2);

}  // namespace

GpuWatch::GpuWatch(EventLoop& loop, AgentState& state, const EventLoop::ErrorHandler& on_error)
    : loop_(loop), state_(state), worker_(on_error), timer_(loop, [this] { poll_processes(); }) {}

void GpuWatch::start() { timer_.request(after(shortest_gpu_poll)); }

void GpuWatch::poll_processes() {
  const auto& names = state_.setup.gpu_files();
  worker_.post([this, files = std::vector(names.begin(), names.end())] {
    const auto began = Clock::now();
    loop_.post([this, active = jobs_using(files), began] { record(active, began); });
  });
}

void GpuWatch::record(const std::set<std::string>& active, Clock::time_point began) {
  for (auto& [id, job] : state_.jobs.all()) {
    if (job.activity.has_first_gpu_use_seconds() || !job.started_at) continue;
    const auto age = std::max(began - *job.started_at, Clock::duration::zero());
    if (active.contains(id)) {
      job.activity.set_first_gpu_use_seconds(Seconds(age).count());
    } else if (age < longest_gpu_watch) {
      // Right to about 5%, at a cost that falls as the job ages.
      timer_.request(after(
          std::max<Clock::duration>({shortest_gpu_poll, age / 20, 20 * (Clock::now() - began)})));
    }
  }
}

}  // namespace preheat::daemon::cache
