#include "client/launch/foreground.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/output/printer.h"
#include "common/error.h"

namespace preheat::client {
namespace {

constexpr timespec no_wait{};

sigset_t every_signal() {
  sigset_t set;
  sigfillset(&set);
  return set;
}

sigset_t only_signal(int number) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, number);
  return set;
}

/// News of a child, or the SIGPIPE or SIGXFSZ of our own write to stderr.
bool is_about_us(const siginfo_t& sent) {
  if (sent.si_signo == SIGCHLD && sent.si_code > 0) return true;
  return sent.si_code == SI_USER && sent.si_pid == getpid();
}

void send_on(pid_t command, const siginfo_t& sent) {
  if (sent.si_code == SI_QUEUE) {
    sigqueue(command, sent.si_signo, sent.si_value);
  } else {
    kill(command, sent.si_signo);
  }
}

/// The kernel does not say whether a signal went to us alone or to the whole process group or job.
/// In the second case the watcher has it too, and so has the command unless it has left the group.
void forward(pid_t command, const siginfo_t& sent, JobWatcher& job) {
  const int number = sent.si_signo;
  const bool is_from_terminal =
      sent.si_code == SI_KERNEL &&
      (number == SIGINT || number == SIGQUIT || number == SIGTSTP || number == SIGWINCH);
  const bool went_to_all = job.also_got(number).value_or(is_from_terminal);
  if (went_to_all && number < SIGRTMIN) {
    // timeout(1) signals its child and then the group, which makes one signal for a command too.
    const auto same = only_signal(number);
    sigtimedwait(&same, nullptr, &no_wait);
  }
  if (!went_to_all || getpgid(command) != getpgrp()) send_on(command, sent);
}

/// Takes the signal's default action, if that is what it has.
void raise_unblocked(int number) {
  const auto set = only_signal(number);
  std::raise(number);
  sigprocmask(SIG_UNBLOCK, &set, nullptr);
  sigprocmask(SIG_BLOCK, &set, nullptr);
}

bool continuation_is_pending() {
  sigset_t pending;
  sigpending(&pending);
  return sigismember(&pending, SIGCONT) == 1;
}

Ending wait_for_command(pid_t command, JobWatcher& job) {
  const auto all = every_signal();
  bool is_stopped = false;
  int stop_request = 0;
  for (;;) {
    for (int status = 0; waitpid(command, &status, WNOHANG | WUNTRACED | WCONTINUED) > 0;) {
      if (WIFEXITED(status) || WIFSIGNALED(status)) return {status};
      is_stopped = WIFSTOPPED(status);
    }
    // A shell sees Ctrl-Z work once we stop. Whoever stops the command alone will continue it
    // alone.
    if (is_stopped && stop_request != 0 && !continuation_is_pending())
      raise_unblocked(std::exchange(stop_request, 0));
    siginfo_t sent{};
    const int number = sigwaitinfo(&all, &sent);
    if (number < 0 || is_about_us(sent)) continue;
    if (number == SIGTSTP || number == SIGTTIN || number == SIGTTOU) stop_request = number;
    if (number == SIGCONT) stop_request = 0;
    forward(command, sent, job);
  }
}

}  // namespace

Foreground::Foreground() : ignored_children_(std::signal(SIGCHLD, SIG_DFL) == SIG_IGN) {
  const auto all = every_signal();
  sigprocmask(SIG_BLOCK, &all, &original_mask_);
  // A closed standard stream stays closed for the command, and none of our sockets takes its place.
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDWR | O_CLOEXEC);
  }
}

/// We have one thread, so anything may be called after the fork.
void Foreground::become_command(const ExecVectors& vectors) const {
  if (ignored_children_) std::signal(SIGCHLD, SIG_IGN);
  sigprocmask(SIG_SETMASK, &original_mask_, nullptr);
  execvpe(vectors.arguments()[0], vectors.arguments(), vectors.environment());
  const int reason = errno;
  std::signal(SIGPIPE, SIG_IGN);
  print_notice(fmt::format("cannot run {}: {}", vectors.arguments()[0], describe_errno(reason)));
  _exit(reason == ENOENT ? 127 : 126);
}

Ending Foreground::run(std::vector<std::string> command, JobWatcher& job) {
  const ExecVectors vectors(std::move(command), job.environment());
  const auto all = every_signal();
  auto hold = make_pipe();
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);  // Or its caches could be evicted while it runs.
    hold.writer = {};
    char byte = 0;
    if (read(hold.reader.get(), &byte, 1) != 0 || getppid() != parent) _exit(126);
    become_command(vectors);
  }
  if (child < 0) {
    // At the limit on processes, it can still run in our place.
    const auto broken_pipe = only_signal(SIGPIPE);
    sigtimedwait(&broken_pipe, nullptr, &no_wait);
    become_command(vectors);
  }
  // What came while the caches were being prepared. The child still blocks everything, so a signal
  // that it has had too merges with ours.
  job.forget_signals();
  for (siginfo_t sent{}; sigtimedwait(&all, &sent, &no_wait) > 0;) {
    if (!is_about_us(sent)) send_on(child, sent);
  }
  hold = {};
  release_input_and_output();
  const auto ending = wait_for_command(child, job);
  // From here on, Ctrl-C is meant for us. One that the command has had already is not.
  while (sigtimedwait(&all, nullptr, &no_wait) > 0) {
  }
  return ending;
}

int Foreground::pass_on(Ending ending) {
  if (!WIFSIGNALED(ending.wait_status)) return WEXITSTATUS(ending.wait_status);
  const int number = WTERMSIG(ending.wait_status);
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  std::signal(number, SIG_DFL);
  raise_unblocked(number);
  return 128 + number;
}

}  // namespace preheat::client
