#include "client/fleet/multi_node_run.h"

#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "client/fleet/interrupts.h"
#include "client/output/printer.h"
#include "common/benchmarks/bench_output.h"
#include "common/benchmarks/definition.h"
#include "common/error.h"
#include "common/installation.h"
#include "common/messages.h"
#include "common/typed.h"
#include "common/units.h"

namespace preheat::client {
namespace {

using namespace std::chrono_literals;

std::chrono::seconds parse_limit(std::string_view text) {
  const auto limit = parse_duration(text);
  if (limit < 1s || limit > 7 * 24h) fail(Fault::bad_input, "\"{}\" is not from 1s to 7d", text);
  return std::chrono::ceil<std::chrono::seconds>(limit);
}

std::string parse_launcher(std::string_view text) {
  auto name = lower_case(trim(text));
  if (name != "srun" && name != "mpirun")
    fail(Fault::bad_input, "\"{}\" is not srun or mpirun", text);
  return name;
}

/// Readable once we are told to stop. The launcher has a session of its own, so it gets no signal.
Descriptor catch_interrupts() {
  const auto signals = block_interrupts();
  return Descriptor(signalfd(-1, &signals, SFD_CLOEXEC));
}

/// Until the launcher closes its output. False when we were interrupted.
bool follow(const Descriptor& stream, const Descriptor& interrupts, BenchOutput& output) {
  std::array<pollfd, 2> watched{{{stream.get(), POLLIN, 0}, {interrupts.get(), POLLIN, 0}}};
  std::array<char, 65536> buffer{};
  // After the result, the ranks only record their nodes' results.
  for (auto deadline = Deadline::max(); Clock::now() < deadline;) {
    if (poll(watched.data(), watched.size(), milliseconds_until(deadline)) <= 0) continue;
    if (watched[1].revents != 0) return false;
    const auto count = read(stream.get(), buffer.data(), buffer.size());
    if (count <= 0) break;
    output.take({buffer.data(), static_cast<std::size_t>(count)});
    if (output.is_settled()) deadline = std::min(deadline, after(30s));
  }
  return true;
}

}  // namespace

std::vector<Command::Option> MultiNodeRun::with_options(std::vector<Command::Option> options) {
  const auto add = [&](const std::string& name, const char* value_name, const char* help,
                       const Command::Setter& set) {
    options.push_back({name, value_name, help, [this, set](auto text) {
                         has_options_ = true;
                         set(text);
                       }});
  };
  const auto add_for_slurm = [&](const std::string& name, const char* value_name,
                                 const char* help) {
    add(name, value_name, help, [this, name](auto text) {
      if (trim(text).empty()) fail(Fault::bad_input, "it is empty");
      plan_.slurm_options.push_back(fmt::format("{}={}", name, trim(text)));
    });
  };
  nodes_.add_options(options);
  add("--launcher", "srun|mpirun", "With -w. Default: srun, if it is on the PATH",
      [this](auto text) { launcher_ = parse_launcher(text); });
  add("--time", "DURATION", "With -w: the run's time limit. Default: 10min",
      [this](auto text) { plan_.time_limit = parse_limit(with_time_unit(text)); });
  add("--wait", "DURATION", "With -w: give up unless the nodes are free by then",
      [this](auto text) { plan_.queue_limit = parse_limit(text); });
  add_for_slurm("--account", "NAME", "With -w: Slurm's account");
  add_for_slurm("--reservation", "NAME", "With -w: Slurm's reservation");
  add_for_slurm("--qos", "NAME", "With -w: Slurm's quality of service");
  add_for_slurm("--nice", "N", "With -w: lower the job's priority by this much");
  return options;
}

bool MultiNodeRun::is_wanted() const {
  if (!nodes_.is_named() && has_options_) {
    fail(Fault::bad_input, "the options of a run across nodes need -w, -p or --all-nodes");
  }
  return nodes_.is_named();
}

bool MultiNodeRun::uses_slurm() const {
  return launcher_ == "srun" || (launcher_.empty() && slurm_is_installed());
}

bool MultiNodeRun::has_reservation() const {
  return std::ranges::any_of(
      plan_.slurm_options, [](const auto& option) { return option.starts_with("--reservation="); });
}

void MultiNodeRun::require_fitting_options() const {
  if (!uses_slurm()) std::ignore = plan_launch({});
}

Launch MultiNodeRun::plan_launch(const v1::BenchRequest& request) const {
  for (const auto& host : plan_.hosts) {
    if (host.find(':') != std::string::npos) {
      fail(Fault::bad_input, "\"{}\": a benchmark's nodes take no port", host);
    }
  }
  auto plan = plan_;
  if (!nodes_.partitions().empty()) {
    plan.slurm_options.push_back("--partition=" + join(nodes_.partitions(), ","));
  }
  if (uses_slurm()) {
    return srun_launch(request, plan, list_slurm_nodes(after(30s)), current_environment());
  }
  if (!plan.slurm_options.empty() || plan.queue_limit) {
    fail(Fault::bad_input, "{} needs Slurm, and the launcher is mpirun",
         plan.queue_limit ? "--wait" : plan.slurm_options[0]);
  }
  return mpirun_launch(request, plan, current_environment());
}

v1::BenchResult MultiNodeRun::run(const v1::BenchRequest& request, unsigned ranks_per_node) {
  plan_.hosts = hosts();
  if (definition_of(request).ranks() == RankCount::two_or_more && plan_.hosts.size() == 1 &&
      ranks_per_node < 2) {
    fail(Fault::bad_input, "{} needs two nodes or more", name_of(request.benchmark()));
  }
  plan_.ranks_per_node = ranks_per_node;
  plan_.program = sibling_program("preheat-bench");
  auto launch = plan_launch(request);
  const auto launcher_path = find_program(launch.arguments[0], environment_variable("PATH"));
  if (!launcher_path) fail(Fault::unavailable, "{} is not on the PATH", launch.arguments[0]);
  launch.arguments[0] = *launcher_path;

  const auto interrupts = catch_interrupts();
  auto pipe = make_pipe();
  launch.output = pipe.writer.get();
  const Process launcher(launch);
  pipe.writer = {};
  BenchOutput output(print_notice, gibibyte);  // A thousand nodes have half a million links.
  const bool was_interrupted = !follow(pipe.reader, interrupts, output);
  auto ending = launcher.wait(after(was_interrupted ? 0s : 10s));
  if (!ending) {
    launcher.signal(SIGTERM);
    ending = launcher.wait(after(10s));
  }
  if (was_interrupted) fail(Fault::unavailable, "the benchmark was interrupted");
  return output.result(ending);
}

}  // namespace preheat::client
