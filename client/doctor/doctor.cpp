#include "client/doctor/doctor.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <future>

#include "client/doctor/config.h"
#include "client/doctor/daemon.h"
#include "client/doctor/driver.h"
#include "client/doctor/hooks.h"
#include "client/doctor/mpi.h"
#include "client/doctor/network.h"
#include "client/doctor/slurm.h"
#include "client/doctor/storage.h"
#include "client/doctor/store.h"
#include "common/channel.h"
#include "common/installation.h"
#include "common/run_directory.h"
#include "common/text.h"

namespace preheat::client::doctor {
namespace {

using namespace std::chrono_literals;

struct Subject {
  std::string_view name;
  Findings (*diagnose)(NodeFacts&);
  /// Separated by spaces.
  std::string_view topics;
  /// Set when a timeout is itself a fault: what did not respond, and the fix.
  std::string_view unresponsive;
  std::string_view fix;
};

constexpr std::array<Subject, 11> subjects{{
    {"config", diagnose_config, "config", "", ""},
    {"daemon", diagnose_daemon, "daemon", "", ""},
    {"slurm", diagnose_slurm, "slurm", "", ""},
    {"hooks", diagnose_hooks, "prolog task-prolog epilog health-check", "", ""},
    {"munge", diagnose_munge, "munge", "munged", "systemctl restart munge"},
    {"fleet", diagnose_fleet, "fleet", "", ""},
    {"mpi", diagnose_mpi, "mpi", "", ""},
    {"srun", diagnose_srun, "srun", "", ""},
    {"storage", diagnose_storage, "storage", "the caches' disk", "look for its errors in dmesg"},
    {"store", diagnose_store, "store", "the shared store",
     "fix its mount or its server; until then: preheat disable sharing"},
    {"driver", diagnose_driver, "driver", "", ""},
}};

const Subject& find_subject(std::string_view name) {
  const auto* subject = std::ranges::find(subjects, name, &Subject::name);
  if (subject == subjects.end()) fail(Fault::bad_input, "preheat doctor starts this command");
  return *subject;
}

void add(const Findings& findings, google::protobuf::RepeatedPtrField<Finding>& list) {
  list.Add(findings.begin(), findings.end());
}

/// Returns `known` with the child's additions, and with only the child's findings.
NodeFacts ask_child(std::string_view name, NodeFacts known, Environment environment) {
  const auto& subject = find_subject(name);
  known.set_subject(std::string(name));
  known.clear_findings();
  // Leaves the child time to report a timeout of its own children.
  const auto deadline = deadline_of(known) + 3s;
  try {
    // A child that is stuck in the kernel must not hold our caller's pipes.
    ChildChannel child({.arguments = {"/proc/self/exe", "doctor-child"},
                        .environment = std::move(environment),
                        .errors = -1},
                       64 * mebibyte);
    NodeFacts response;
    child.call(known, response, deadline);
    return response;
  } catch (const Error& error) {
    const bool is_fault = !subject.unresponsive.empty() && Clock::now() >= deadline;
    for (const auto topic : split(subject.topics, " ")) {
      *known.add_findings() =
          is_fault ? Topic{topic}.fault(fmt::format("{} does not respond", subject.unresponsive),
                                        subject.fix)
                   : Topic{topic}.could_not_tell(error.what());
    }
    return known;
  }
}

}  // namespace

v1::DoctorReport diagnose_node(const std::string& config_file, Seconds timeout) {
  auto environment = current_environment();
  if (!config_file.empty()) environment["PREHEAT_CONFIG"] = config_file;
  NodeFacts known;
  known.set_timeout_seconds(timeout.count());
  *known.mutable_config() = read_config(Setting::parse("", ""));
  const auto start = [&](std::string_view name) {
    return std::async(std::launch::async, ask_child, name, known, environment);
  };

  auto asking_slurm = start("slurm");
  const auto config = start("config").get();
  *known.mutable_config() = config.config();
  const auto daemon = start("daemon").get();
  *known.mutable_daemon() = daemon.daemon();
  const auto slurm = asking_slurm.get();
  *known.mutable_slurm() = slurm.slurm();

  v1::DoctorReport report;
  report.set_node(printable(short_host_name()));
  report.set_role(known.slurm().role());
  auto& findings = *report.mutable_findings();
  findings.MergeFrom(config.findings());
  findings.MergeFrom(daemon.findings());
  if (daemon.findings().empty()) add(judge_daemon(known, geteuid(), version()), findings);
  findings.MergeFrom(slurm.findings());

  auto hooks = start("hooks");
  std::vector<std::future<NodeFacts>> others;
  for (const auto name : split("munge fleet mpi srun storage store", " ")) {
    others.push_back(start(name));
  }
  // A GPU's runtime has to be found where the daemon looks.
  if (const auto& daemons = known.daemon().environment(); daemons.contains("LD_LIBRARY_PATH")) {
    environment["LD_LIBRARY_PATH"] = daemons.at("LD_LIBRARY_PATH");
  }
  others.push_back(start("driver"));
  findings.MergeFrom(hooks.get().findings());
  add(judge_requeue(known), findings);
  for (auto& other : others) findings.MergeFrom(other.get().findings());
  return report;
}

void run_child() {
  auto parent = channel_to_parent();
  NodeFacts known;
  if (!parent.receive(known)) return;
  const auto& subject = find_subject(known.subject());
  try {
    const auto findings = subject.diagnose(known);
    add(findings, *known.mutable_findings());
  } catch (const std::exception& error) {
    for (const auto topic : split(subject.topics, " ")) {
      *known.add_findings() = Topic{topic}.could_not_tell(error.what());
    }
  }
  parent.send(known);
}

}  // namespace preheat::client::doctor
