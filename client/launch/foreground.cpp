#include "client/launch/foreground.h"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>

#include "client/output/printer.h"
#include "common/error.h"

namespace preheat::client {

Foreground::Foreground() : ignored_children_(std::signal(SIGCHLD, SIG_DFL) == SIG_IGN) {
  sigemptyset(&forwarded_);
  for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGCHLD}) {
    sigaddset(&forwarded_, number);
  }
  pthread_sigmask(SIG_BLOCK, &forwarded_, &original_mask_);
}

Ending Foreground::run(std::vector<std::string> command, const Environment& environment) {
  const ExecVectors vectors(std::move(command), environment);
  sigset_t early;  // What came while the caches were being prepared.
  sigpending(&early);
  auto failure = make_pipe();
  const pid_t child = fork();
  if (child < 0) fail_errno("cannot start {}", vectors.arguments()[0]);
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);  // Or its caches could be evicted while it runs.
    if (ignored_children_) std::signal(SIGCHLD, SIG_IGN);
    sigprocmask(SIG_SETMASK, &original_mask_, nullptr);
    execvpe(vectors.arguments()[0], vectors.arguments(), vectors.environment());
    const int reason = errno;
    [[maybe_unused]] const auto written = write(failure.writer.get(), &reason, sizeof reason);
    _exit(reason == ENOENT ? 127 : 126);
  }
  failure.writer = {};
  if (int reason = 0; read(failure.reader.get(), &reason, sizeof reason) == sizeof reason) {
    print_notice(fmt::format("cannot run {}: {}", vectors.arguments()[0], describe_errno(reason)));
  }
  Ending ending;
  while (waitpid(child, &ending.wait_status, WNOHANG) == 0) {
    siginfo_t sent{};
    const int number = sigwaitinfo(&forwarded_, &sent);
    if (number < 0 || number == SIGCHLD) continue;
    // The terminal sends its signals to the whole group, so the command has those already.
    if (sent.si_code != SI_KERNEL || sigismember(&early, number) == 1) kill(child, number);
    sigdelset(&early, number);
  }
  // From here on, Ctrl-C is meant for us. One that the command has had already is not.
  for (const timespec at_once{}; sigtimedwait(&forwarded_, nullptr, &at_once) > 0;) {
  }
  pthread_sigmask(SIG_SETMASK, &original_mask_, nullptr);
  return ending;
}

int Foreground::pass_on(Ending ending) {
  if (!WIFSIGNALED(ending.wait_status)) return WEXITSTATUS(ending.wait_status);
  const int number = WTERMSIG(ending.wait_status);
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  std::fflush(nullptr);
  std::signal(number, SIG_DFL);
  std::raise(number);
  return 128 + number;
}

}  // namespace preheat::client
