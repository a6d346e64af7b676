/// Child processes that never outlive their owner and are never waited for without a deadline.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/deadline.h"
#include "common/file.h"

namespace preheat {

using Environment = std::map<std::string, std::string>;

[[nodiscard]] Environment current_environment();
/// Empty when the variable is not set.
[[nodiscard]] std::string environment_variable(const char* name);
[[nodiscard]] std::string value_of(const Environment& environment, const std::string& name);

/// The hardware threads that this process may run on.
[[nodiscard]] unsigned usable_cores();

/// Searches `search_path` as a shell would, unless the name holds a slash.
[[nodiscard]] std::optional<fs::path> find_program(const std::string& name,
                                                   std::string_view search_path);

/// Arguments and variables in the form that exec takes. Made before a fork, since it allocates.
class ExecVectors {
 public:
  ExecVectors(std::vector<std::string> arguments, const Environment& environment);
  ExecVectors(const ExecVectors&) = delete;
  ExecVectors& operator=(const ExecVectors&) = delete;

  [[nodiscard]] char* const* arguments() const { return argument_pointers_.data(); }
  [[nodiscard]] char* const* environment() const { return assignment_pointers_.data(); }

 private:
  std::vector<std::string> arguments_;
  std::vector<std::string> assignments_;
  std::vector<char*> argument_pointers_;
  std::vector<char*> assignment_pointers_;
};

struct Launch {
  /// The first is the program's path. No shell is involved.
  std::vector<std::string> arguments;
  Environment environment;
  /// The child's standard streams; -1 is /dev/null. It gets no other descriptor.
  int input = -1;
  int output = -1;
  int errors = 2;
  /// The kernel kills the child when the launching *thread* ends.
  bool dies_with_thread = true;
};

/// How a process ended, from its wait status.
struct Ending {
  int wait_status = 0;

  [[nodiscard]] bool succeeded() const { return wait_status == 0; }
  /// "exited with status 3" or "was killed by signal 9".
  [[nodiscard]] std::string describe() const;
};

/// A child in a session of its own. Destroying this kills everything in that session.
class Process {
 public:
  explicit Process(const Launch& launch);
  /// Takes over a child that was started in another way.
  explicit Process(pid_t child) : pid_(child) {}
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process() { kill(); }

  [[nodiscard]] pid_t pid() const { return pid_; }
  /// Nothing when it still runs at the deadline.
  [[nodiscard]] std::optional<Ending> wait(Deadline deadline) const;
  /// Signals the child alone.
  void signal(int number) const;
  /// Kills the session. A child that is stuck in the kernel is abandoned, and counted.
  void kill() noexcept;
  /// Lets the child outlive us.
  void detach() { pid_ = -1; }

 private:
  pid_t pid_ = -1;
};

/// Runs a program to its end, and returns its standard output. Throws when it fails, with its first
/// error line, or when the deadline passes.
[[nodiscard]] std::string capture_output(Launch launch, Deadline deadline);

struct AbandonedChildren {
  std::uint64_t ever = 0;
  std::uint64_t still_stuck = 0;
};

/// Collects the abandoned children that have ended since, and counts them all.
[[nodiscard]] AbandonedChildren abandoned_children();

struct Pipe {
  Descriptor reader;
  Descriptor writer;
};
[[nodiscard]] Pipe make_pipe();

/// What /proc/PID/stat says.
struct ProcessFacts {
  bool ended = false;
  std::uint64_t start_ticks = 0;
};
[[nodiscard]] std::optional<ProcessFacts> facts_of_process(pid_t pid);
[[nodiscard]] std::vector<pid_t> all_processes();

}  // namespace preheat
