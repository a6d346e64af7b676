#include "common/process.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <mutex>
#include <thread>

#include "common/error.h"
#include "common/text.h"

namespace preheat {
namespace {

using namespace std::chrono_literals;

struct Graveyard {
  std::mutex mutex;
  std::vector<pid_t> stuck;
  std::uint64_t ever = 0;
};

Graveyard& graveyard() {
  static Graveyard instance;
  return instance;
}

std::vector<char*> pointers_to(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (auto& string : strings) pointers.push_back(string.data());
  pointers.push_back(nullptr);
  return pointers;
}

void close_on_exec_from(int first) {
  // glibc before 2.34 does not know close_range. Its number is the same on x86-64 and Arm.
  constexpr long close_range_call = 436;
  constexpr unsigned set_close_on_exec = 1U << 2U;
  if (syscall(close_range_call, first, ~0U, set_close_on_exec) == 0) return;
  rlimit limit{};  // Linux before 5.11.
  getrlimit(RLIMIT_NOFILE, &limit);
  const auto end = static_cast<int>(std::min<rlim_t>(limit.rlim_cur, 65536));
  for (int descriptor = first; descriptor < end; ++descriptor) {
    fcntl(descriptor, F_SETFD, FD_CLOEXEC);
  }
}

/// Runs between fork and exec, where only async-signal-safe calls are allowed.
[[noreturn]] void become_child(const Launch& launch, const ExecVectors& vectors, pid_t parent,
                               int failure_pipe) {
  setsid();
  if (launch.dies_with_thread) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent) _exit(127);
  }
  std::array streams{launch.input, launch.output, launch.errors};
  // Moved out of the way first, in case one of them is another's destination.
  for (int& stream : streams) {
    stream = fcntl(stream >= 0 ? stream : open("/dev/null", O_RDWR), F_DUPFD_CLOEXEC, 3);
  }
  for (int target = 0; target < 3; ++target) dup2(streams[target], target);
  close_on_exec_from(3);
  for (int number = 1; number < NSIG; ++number) std::signal(number, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  execve(vectors.arguments()[0], vectors.arguments(), vectors.environment());
  const int reason = errno;
  [[maybe_unused]] const auto written = write(failure_pipe, &reason, sizeof reason);
  _exit(127);
}

/// Kills the live members of a session, and says whether there were any. MPI launchers put each
/// rank into a process group of its own, so signalling the group is not enough.
bool kill_session(pid_t session) {
  bool found = false;
  for (const pid_t pid : all_processes()) {
    if (getsid(pid) != session) continue;
    if (const auto facts = facts_of_process(pid); facts && !facts->ended) {
      ::kill(pid, SIGKILL);
      found = true;
    }
  }
  return found;
}

}  // namespace

Environment current_environment() {
  Environment environment;
  for (char** next = environ; *next != nullptr; ++next) {
    const std::string_view assignment(*next);
    if (const auto equals = assignment.find('='); equals != std::string_view::npos) {
      environment.emplace(assignment.substr(0, equals), assignment.substr(equals + 1));
    }
  }
  return environment;
}

std::string environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

std::string value_of(const Environment& environment, const std::string& name) {
  const auto found = environment.find(name);
  return found == environment.end() ? "" : found->second;
}

unsigned usable_cores() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
  return std::thread::hardware_concurrency();
}

std::optional<fs::path> find_program(const std::string& name, std::string_view search_path) {
  if (name.find('/') != std::string::npos) return name;
  for (const auto directory : split(search_path, ":")) {
    const auto path = fs::path(directory) / name;
    std::error_code error;
    if (fs::is_regular_file(path, error) && access(path.c_str(), X_OK) == 0) return path;
  }
  return std::nullopt;
}

ExecVectors::ExecVectors(std::vector<std::string> arguments, const Environment& environment)
    : arguments_(std::move(arguments)), argument_pointers_(pointers_to(arguments_)) {
  for (const auto& [name, value] : environment)
    assignments_.push_back(fmt::format("{}={}", name, value));
  assignment_pointers_ = pointers_to(assignments_);
}

std::string Ending::describe() const {
  if (WIFSIGNALED(wait_status))
    return fmt::format("was killed by signal {}", WTERMSIG(wait_status));
  return fmt::format("exited with status {}", WEXITSTATUS(wait_status));
}

Process::Process(const Launch& launch) {
  const ExecVectors vectors(launch.arguments, launch.environment);
  auto failure = make_pipe();
  const pid_t parent = getpid();
  pid_ = fork();
  if (pid_ < 0) fail_errno("cannot start {}", launch.arguments[0]);
  if (pid_ == 0) {
    become_child(launch, vectors, parent, failure.writer.get());
  }
  failure.writer = {};
  // The program may lie on a file system that hangs; its caller's own deadline then decides.
  int reason = 0;
  if (wait_until_ready(failure.reader.get(), POLLIN, after(250ms)) &&
      read(failure.reader.get(), &reason, sizeof reason) == sizeof reason) {
    kill();
    fail(Fault::unavailable, "cannot run {}: {}", launch.arguments[0], describe_errno(reason));
  }
}

std::optional<Ending> Process::wait(Deadline deadline) const {
  for (Clock::duration pause = 100us;; pause = std::min<Clock::duration>(2 * pause, 10ms)) {
    // WNOWAIT keeps the pid, and so the session's number, ours until kill() has used it.
    siginfo_t info{};
    if (pid_ < 0 || waitid(P_PID, pid_, &info, WEXITED | WNOHANG | WNOWAIT) != 0) {
      return Ending{SIGKILL};
    }
    if (info.si_pid != 0) {
      return Ending{info.si_code == CLD_EXITED ? W_EXITCODE(info.si_status, 0) : info.si_status};
    }
    if (Clock::now() >= deadline) return std::nullopt;
    std::this_thread::sleep_for(pause);
  }
}

void Process::signal(int number) const {
  if (pid_ > 0) ::kill(pid_, number);
}

void Process::kill() noexcept {
  if (pid_ < 0) return;
  const auto deadline = after(500ms);
  signal(SIGKILL);
  const bool ended = wait(deadline).has_value();
  while (kill_session(pid_) && Clock::now() < deadline) std::this_thread::sleep_for(2ms);
  if (ended) {
    waitpid(pid_, nullptr, WNOHANG);
  } else {
    const std::scoped_lock lock(graveyard().mutex);
    graveyard().stuck.push_back(pid_);
    ++graveyard().ever;
  }
  pid_ = -1;
}

std::string capture_output(Launch launch, Deadline deadline) {
  std::array pipes{make_pipe(), make_pipe()};
  launch.output = pipes[0].writer.get();
  launch.errors = pipes[1].writer.get();
  const Process child(launch);
  std::array<std::string, 2> texts;
  std::array<pollfd, 2> streams{};
  for (std::size_t index = 0; index < pipes.size(); ++index) {
    pipes[index].writer = {};
    streams[index] = {pipes[index].reader.get(), POLLIN, 0};
  }
  while ((streams[0].fd >= 0 || streams[1].fd >= 0) && Clock::now() < deadline) {
    if (poll(streams.data(), streams.size(), milliseconds_until(deadline)) <= 0) continue;
    for (std::size_t index = 0; index < streams.size(); ++index) {
      if (streams[index].revents == 0) continue;
      std::array<char, 16384> buffer{};
      const auto count = read(streams[index].fd, buffer.data(), buffer.size());
      if (count > 0) texts[index].append(buffer.data(), count);
      if (count == 0) streams[index].fd = -1;
    }
  }
  const std::string name = fs::path(launch.arguments[0]).filename();
  const auto ending = child.wait(deadline);
  if (!ending) fail(Fault::unavailable, "{} timed out", name);
  if (ending->succeeded()) return texts[0];
  const auto error_lines = split(texts[1].empty() ? texts[0] : texts[1], "\n");
  fail(Fault::unavailable, "{} {}{}{}", name, ending->describe(), error_lines.empty() ? "" : ": ",
       error_lines.empty() ? "" : error_lines.front());
}

AbandonedChildren abandoned_children() {
  auto& yard = graveyard();
  const std::scoped_lock lock(yard.mutex);
  std::erase_if(yard.stuck, [](pid_t pid) { return waitpid(pid, nullptr, WNOHANG) != 0; });
  return {.ever = yard.ever, .still_stuck = yard.stuck.size()};
}

Pipe make_pipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) fail_errno("cannot make a pipe");
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

std::optional<ProcessFacts> facts_of_process(pid_t pid) {
  const auto text = try_read_file(fmt::format("/proc/{}/stat", pid));
  if (!text) return std::nullopt;
  // The command's name comes before these fields, and may hold anything.
  const auto fields = split(std::string_view(*text).substr(text->rfind(')') + 1), " ");
  if (fields.size() < 20) return std::nullopt;
  // A leader whose other threads still run is shown as a zombie too.
  return ProcessFacts{.ended = (fields[0] == "Z" || fields[0] == "X") && fields[17] == "1",
                      .start_ticks = parse_number<std::uint64_t>(fields[19]).value_or(0)};
}

std::vector<pid_t> all_processes() {
  std::vector<pid_t> pids;
  for (const auto& name : names_in("/proc")) {
    if (const auto pid = parse_number<pid_t>(name)) pids.push_back(*pid);
  }
  return pids;
}

}  // namespace preheat
