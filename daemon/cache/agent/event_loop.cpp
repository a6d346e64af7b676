#include "daemon/cache/agent/event_loop.h"

#include <poll.h>
#include <sys/eventfd.h>

#include <array>

#include "common/error.h"

namespace preheat::daemon::cache {

EventLoop::EventLoop(ErrorHandler on_error)
    : on_error_(std::move(on_error)), wake_up_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (!wake_up_) fail_errno("cannot make an eventfd");
  thread_ = std::thread([this] { run(); });
}

void EventLoop::post(Task task, Deadline due) {
  tasks_.lock()->emplace(due, std::move(task));
  eventfd_write(wake_up_.get(), 1);
}

void EventLoop::watch(int descriptor, Task task) {
  watched_ = descriptor;
  on_readable_ = std::move(task);
}

void EventLoop::run_task(const Task& task) const {
  try {
    task();
  } catch (const std::exception& error) {
    on_error_(error);
  }
}

void EventLoop::run() {
  // With this pause, a burst of file events costs the job one wake-up of ours.
  constexpr std::chrono::milliseconds watch_pause(2);
  for (Deadline watch_from;;) {
    Task task;
    auto next = Deadline::max();
    if (const auto tasks = tasks_.lock(); !tasks->empty()) {
      next = tasks->begin()->first;
      if (next <= Clock::now()) task = std::move(tasks->extract(tasks->begin()).mapped());
    }
    if (task) run_task(task);

    const bool watches = Clock::now() >= watch_from;
    std::array<pollfd, 2> events{
        {{wake_up_.get(), POLLIN, 0}, {watches ? watched_ : -1, POLLIN, 0}}};
    poll(events.data(), events.size(),
         milliseconds_until(watches ? next : std::min(next, watch_from)));
    if (eventfd_t posts = 0; events[0].revents != 0) eventfd_read(wake_up_.get(), &posts);
    if (events[1].revents != 0) {
      run_task(on_readable_);
      watch_from = after(watch_pause);
    }
  }
}

void Timer::request(Deadline due) {
  if (due >= due_) return;
  due_ = due;
  loop_.post(
      [this, due] {
        if (due_ != due) return;  // An earlier request has taken its place.
        due_ = Deadline::max();
        task_();
      },
      due);
}

}  // namespace preheat::daemon::cache
