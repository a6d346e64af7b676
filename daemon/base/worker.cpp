#include "daemon/base/worker.h"

#include <algorithm>

namespace preheat::daemon {

Worker::Worker(Task task, Deadline first_run)
    : task_(std::move(task)), due_(first_run), thread_([this] { loop(); }) {}

Worker::~Worker() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_all();
  thread_.join();
}

Worker::Ticket Worker::request(Deadline due) {
  const std::scoped_lock lock(mutex_);
  due_ = std::min(due_, due);
  changed_.notify_all();
  return started_ + 1;
}

bool Worker::wait(Ticket ticket, Deadline deadline) {
  std::unique_lock lock(mutex_);
  return changed_.wait_until(lock, deadline, [&] { return ended_ >= ticket; });
}

void Worker::loop() {
  std::unique_lock lock(mutex_);
  while (!stopping_) {
    if (Clock::now() < due_) {
      changed_.wait_until(lock, Deadline(due_));
      continue;
    }
    due_ = Deadline::max();
    ++started_;
    lock.unlock();
    const auto next = task_();
    lock.lock();
    due_ = std::min(due_, next);
    ended_ = started_;
    changed_.notify_all();
  }
}

}  // namespace preheat::daemon
