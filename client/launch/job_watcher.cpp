#include "client/launch/job_watcher.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <future>

#include <google/protobuf/wrappers.pb.h>

#include "client/launch/job_name.h"
#include "client/output/printer.h"
#include "common/units.h"

namespace preheat::client {
namespace {

using namespace std::chrono_literals;
using google::protobuf::BoolValue;
using google::protobuf::BytesValue;
using google::protobuf::Int32Value;

/// Both are a little longer than all of ManagedJob's own time limits together.
constexpr auto longest_job_start = 15s;
constexpr auto longest_job_end = 22s;
/// Slurm and timeout(1) signal a job's processes one by one.
constexpr timespec group_signal_wait{.tv_nsec = 10'000'000};
constexpr std::size_t largest_environment = 64 * mebibyte;

bool termination_is_pending() {
  sigset_t pending;
  sigpending(&pending);
  return std::ranges::any_of(std::array{SIGHUP, SIGINT, SIGQUIT, SIGTERM},
                             [&](int number) { return sigismember(&pending, number) == 1; });
}

/// A thread's stack is as large as the stack limit, which batch jobs often raise to gigabytes.
void use_small_stacks() {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, mebibyte);
  pthread_setattr_default_np(&attributes);
  pthread_attr_destroy(&attributes);
}

/// Under a limit that leaves no room for gRPC's threads, the job then starts at once.
void require_room_for_threads() {
  constexpr int needed = 12;
  std::vector<std::future<void>> threads;
  std::promise<void> release;  // Destroyed first, which ends the threads.
  const auto released = release.get_future().share();
  try {
    for (int count = 0; count < needed; ++count)
      threads.push_back(std::async(std::launch::async, [released] { released.wait(); }));
  } catch (const std::system_error& error) {
    fail(Fault::unavailable, "cannot start a thread: {}; see ulimit -u and -v", error.what());
  }
}

/// Hides the words before the command. A signal from `pkill preheat` would otherwise reach both of
/// our processes, and pass for one that the command has had.
void rename_process(const std::vector<std::string>& command) {
  prctl(PR_SET_NAME, "job-watcher");
  auto length = try_read_file("/proc/self/cmdline").value_or("").size();
  for (const auto& word : command) length -= std::min(length, word.size() + 1);
  if (length > 0) std::strncpy(program_invocation_name, "job-watcher", length - 1);
}

bool take_signal(int number) {
  sigset_t wanted;
  sigemptyset(&wanted);
  sigaddset(&wanted, number);
  return sigtimedwait(&wanted, nullptr, &group_signal_wait) == number;
}

void drop_signals() {
  sigset_t all;
  sigfillset(&all);
  for (const timespec at_once{}; sigtimedwait(&all, nullptr, &at_once) > 0;) {
  }
}

void send_text(Channel& channel, std::string text) {
  BytesValue message;
  message.set_value(std::move(text));
  channel.send(message);
}

/// The child sends why it cannot go on, or "", and then the job's environment. After that it is
/// asked about signals, until the end of the stream tells it that the command has ended.
void serve_job(const JobWatcher::Plan& plan, Channel& parent) {
  rename_process(plan.command);
  use_small_stacks();
  try {
    require_room_for_threads();
  } catch (const Error& error) {
    return send_text(parent, error.what());
  }
  if (plan.before_start) plan.before_start();
  send_text(parent, "");
  ManagedJob job(plan.environment, job_name_of(plan.command));
  std::string variables;
  for (const auto& [name, value] : job.environment())
    variables += fmt::format("{}={}{}", name, value, '\0');
  send_text(parent, variables);

  for (Int32Value signal; parent.receive(signal);) {
    BoolValue got;
    signal.value() == 0 ? drop_signals() : got.set_value(take_signal(signal.value()));
    parent.send(got);
  }
  if (const auto record = job.finish(); record && plan.after_end && job.unmanaged_reason().empty())
    plan.after_end(*record);
  _exit(0);  // gRPC is slow to shut down.
}

std::string receive_text(Channel& child, Deadline deadline) {
  if (!child.is_readable(deadline)) fail(Fault::unavailable, "preparing the job timed out");
  BytesValue message;
  if (!child.receive(message, after(5s)))
    fail(Fault::unavailable, "the process that prepares the job has died");
  return message.value();
}

}  // namespace

JobWatcher::JobWatcher(const Plan& plan) {
  try {
    start_child(plan);
  } catch (const std::exception& error) {
    stop_child();
    environment_ = unmanaged_.emplace(plan.environment, error).environment();
  }
}

void JobWatcher::start_child(const Plan& plan) {
  auto sockets = make_socket_pair();
  const pid_t parent = getpid();
  child_ = fork();
  if (child_ < 0) fail_errno("cannot start a process");
  if (child_ == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    sockets.reader = {};
    _exit(run_program("preheat", [&] {
      release_input_and_output();
      Channel channel(std::move(sockets.writer), largest_environment);
      if (getppid() == parent) serve_job(plan, channel);
      return 0;
    }));
  }
  sockets.writer = {};
  auto& child = channel_.emplace(std::move(sockets.reader), largest_environment);
  while (plan.before_start && !child.is_readable(after(20ms))) {
    if (!termination_is_pending()) continue;
    kill(child_, SIGTERM);
    break;
  }
  if (const auto problem = receive_text(child, after(longest_job_start)); !problem.empty())
    fail(Fault::unavailable, "{}", problem);
  const auto variables = receive_text(child, after(longest_job_start));
  for (const auto variable : split(variables, std::string_view("\0", 1))) {
    const auto equals = variable.find('=');
    environment_.emplace(variable.substr(0, equals), variable.substr(equals + 1));
  }
}

std::optional<bool> JobWatcher::also_got(int signal) {
  Int32Value question;
  question.set_value(signal);
  try {
    if (!channel_ || !is_responsive_) return std::nullopt;
    channel_->send(question, after(5s));
    // Two waits, since the first may have passed while the whole job was stopped.
    std::ignore = channel_->is_readable(after(2s));
    if (BoolValue got; channel_->receive(got, after(2s))) return got.value();
  } catch (const Error&) {
    // It has been killed or stopped.
  }
  is_responsive_ = false;
  return std::nullopt;
}

void JobWatcher::finish() {
  if (unmanaged_) unmanaged_->finish();
  if (!channel_) return;
  channel_->finish_sending();
  const auto deadline = after(longest_job_end);
  while (!channel_->is_readable(after(20ms)) && Clock::now() < deadline &&
         !termination_is_pending()) {
  }
}

void JobWatcher::stop_child() {
  channel_.reset();
  if (child_ <= 0) return;
  kill(child_, SIGKILL);
  // It may be stuck in the kernel. Its place under a limit on processes is free once it is reaped.
  for (const auto deadline = after(500ms);
       waitpid(child_, nullptr, WNOHANG) == 0 && Clock::now() < deadline;) {
    usleep(200);
  }
  child_ = -1;
}

void release_input_and_output() {
  const Descriptor nothing(open("/dev/null", O_RDWR | O_CLOEXEC));
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO}) dup2(nothing.get(), stream);
}

}  // namespace preheat::client
