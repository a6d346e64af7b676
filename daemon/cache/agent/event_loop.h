/// A thread that runs tasks one at a time, in the order in which they are due.
#pragma once

#include <functional>
#include <future>
#include <map>
#include <thread>

#include "common/deadline.h"
#include "common/file.h"
#include "common/guarded.h"

namespace preheat::daemon::cache {

/// Its tasks may wait for a hung file system, so it is never destroyed: it ends with its process.
class EventLoop {
 public:
  using Task = std::function<void()>;
  using ErrorHandler = std::function<void(const std::exception&)>;

  /// `on_error` gets what a task throws, on the loop's thread.
  explicit EventLoop(ErrorHandler on_error);

  /// From any thread.
  void post(Task task, Deadline due = Clock::now());

  /// From another thread: runs `work` on this one, and returns or throws what it does.
  template <typename Work>
  auto call(Work work) {
    const auto task = std::make_shared<std::packaged_task<decltype(work())()>>(std::move(work));
    auto result = task->get_future();
    post([task] { (*task)(); });
    return result.get();
  }

  /// From the loop's thread: runs `task` whenever the descriptor is readable, at most every 2 ms.
  void watch(int descriptor, Task task);

 private:
  [[noreturn]] void run();
  void run_task(const Task& task) const;

  ErrorHandler on_error_;
  Guarded<std::multimap<Deadline, Task>> tasks_;
  Descriptor wake_up_;
  int watched_ = -1;
  Task on_readable_;
  std::thread thread_;
};

/// Runs a task on a loop once for any number of requests. For that loop's thread alone.
class Timer {
 public:
  Timer(EventLoop& loop, EventLoop::Task task) : loop_(loop), task_(std::move(task)) {}

  /// The task runs at `due`, or at an earlier time that was requested before.
  void request(Deadline due);

 private:
  EventLoop& loop_;
  EventLoop::Task task_;
  Deadline due_ = Deadline::max();
};

}  // namespace preheat::daemon::cache
