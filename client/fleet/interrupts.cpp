#include "client/fleet/interrupts.h"

#include <algorithm>
#include <array>

namespace preheat::client {
namespace {

constexpr std::array stop_signals{SIGINT, SIGTERM, SIGHUP};

}  // namespace

sigset_t block_interrupts() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : stop_signals) sigaddset(&signals, number);
  // A blocked signal stays pending even when it is ignored.
  struct sigaction on_hangup {};
  sigaction(SIGHUP, nullptr, &on_hangup);
  if (on_hangup.sa_handler == SIG_IGN) sigdelset(&signals, SIGHUP);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return signals;
}

bool was_told_to_stop() {
  sigset_t pending;
  sigpending(&pending);
  return std::ranges::any_of(stop_signals,
                             [&](int number) { return sigismember(&pending, number) == 1; });
}

}  // namespace preheat::client
