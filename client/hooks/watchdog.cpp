#include "client/hooks/watchdog.h"

#include <syslog.h>
#include <unistd.h>

#include <csignal>

#include "client/output/printer.h"

namespace preheat::client {

void log_from_hook(const std::string& line) {
  print_notice(line);
  openlog("preheat", 0, LOG_DAEMON);
  syslog(LOG_WARNING, "%s", printable(line).c_str());
}

Watchdog::Watchdog(Deadline deadline, std::string message, Reporter report)
    : deadline_(deadline),
      message_(std::move(message)),
      report_(std::move(report)),
      thread_([this] { watch(); }) {}

Watchdog::~Watchdog() {
  {
    const std::scoped_lock lock(mutex_);
    dismissed_ = true;
  }
  changed_.notify_all();
  thread_.join();
}

void Watchdog::reset(Deadline deadline, std::string message) {
  const std::scoped_lock lock(mutex_);
  deadline_ = deadline;
  message_ = std::move(message);
  changed_.notify_all();
}

void Watchdog::watch() {
  std::unique_lock lock(mutex_);
  while (!dismissed_ && Clock::now() < deadline_) changed_.wait_until(lock, Deadline(deadline_));
  if (dismissed_) return;
  std::signal(SIGALRM, [](int) { _exit(0); });
  alarm(1);  // Reporting can block too.
  report_(message_);
  _exit(0);
}

}  // namespace preheat::client
