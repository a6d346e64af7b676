#include "client/doctor/slurm.h"

#include <algorithm>

#include "client/doctor/slurm_conf.h"
#include "client/doctor/untrusted_paths.h"
#include "client/fleet/slurm.h"
#include "client/rpc/connection.h"
#include "common/process.h"
#include "common/run_directory.h"
#include "common/slurm/run_files.h"
#include "common/slurm/slurmd.h"
#include "common/text.h"

namespace preheat::client::doctor {
namespace {

constexpr Topic slurm_topic{"slurm"};

std::optional<fs::path> find_scontrol() { return find_program("scontrol", slurm_search_path()); }

/// Empty when there is none.
fs::path find_slurm_conf() {
  if (const auto named = environment_variable("SLURM_CONF"); !named.empty()) {
    return fs::absolute(named);
  }
  const auto setup = read_slurm_setup(run_directories().front());
  if (setup && !setup->conf_file().empty()) return setup->conf_file();
  const auto slurmd = find_running_slurmd();
  if (auto file = slurmd ? read_command(*slurmd).conf_file() : ""; !file.empty()) return file;
  return find_default_slurm_conf(slurm_search_path());
}

std::string ask(std::vector<std::string> arguments, const internal::SlurmFacts& slurm,
                Deadline deadline) {
  return ask_slurm(std::move(arguments), deadline, std::string(hook_path), slurm.file());
}

/// Nodes may also join without a line in slurm.conf, which the controller knows.
void find_role(const SlurmConf& conf, bool controller_responds, Deadline deadline,
               internal::SlurmFacts& slurm) {
  const auto in_a_job = environment_variable("SLURMD_NODENAME");
  const auto host = in_a_job.empty() ? short_host_name() : in_a_job;
  auto gpus = gres_gpus_of(conf, host);
  bool knows_nodes = !conf.nodes.empty();
  try {
    if (!gpus && controller_responds) {
      const auto lines = ask({"sinfo", "--all", "--noheader", "--Node",
                              "--format=NodeName=%N NodeHostname=%n Gres=%G"},
                             slurm, deadline);
      const auto as_file = [&](const fs::path& name) { return std::map{std::pair(name, lines)}; };
      gpus = gres_gpus_of(parse_slurm_conf("sinfo", as_file), host);
      knows_nodes = true;
    }
  } catch (const Error&) {
    // Then the file decides.
  }
  std::error_code error;
  if (gpus || fs::exists(conf.last("slurmdpidfile", "/var/run/slurmd.pid"), error)) {
    slurm.set_role(v1::DoctorReport::COMPUTE_NODE);
    slurm.set_gres_gpus(gpus.value_or(0));
  } else if (knows_nodes) {
    slurm.set_role(v1::DoctorReport::LOGIN_NODE);
  }
}

/// Given several Prolog or Epilog lines, newer releases of Slurm run all, and older ones the last.
void keep_what_runs(google::protobuf::RepeatedPtrField<std::string>& programs, int running) {
  if (running == 1 && programs.size() > 1) programs.DeleteSubrange(0, programs.size() - 1);
}

/// Slurm completes a name that is relative to slurm.conf.
bool is_same_program(const std::string& typed, const std::string& running) {
  return typed == running || (!typed.starts_with('/') && running.ends_with("/" + typed));
}

Finding compare(internal::SlurmFacts& slurm, const internal::SlurmOptions& running) {
  auto& options = *slurm.mutable_options();
  keep_what_runs(*options.mutable_prologs(), running.prologs_size());
  keep_what_runs(*options.mutable_epilogs(), running.epilogs_size());
  const auto keys = differences(options, running);
  if (keys.empty()) return slurm_topic.ok("the controller runs with the hooks of " + slurm.file());
  return slurm_topic.fault(
      fmt::format("the controller and {} differ in {}", slurm.file(), join(keys, ", ")),
      "give the controller and every node the same slurm.conf, and then: scontrol reconfigure");
}

Findings without_slurm(internal::SlurmFacts& slurm, std::string_view why) {
  slurm.set_role(v1::DoctorReport::WITHOUT_SLURM);
  return {slurm_topic.skipped(why)};
}

}  // namespace

std::string slurm_search_path() {
  return environment_variable("PATH") + ":" + std::string(hook_path);
}

std::map<fs::path, std::string> read_slurm_files(const fs::path& path) {
  std::map<fs::path, std::string> texts;
  for (const auto& file : is_pattern(path.string()) ? glob_untrusted(path) : std::vector{path}) {
    texts[file] = read_untrusted(file, 64 * mebibyte);
  }
  return texts;
}

Findings diagnose_slurm(NodeFacts& known) {
  auto& slurm = *known.mutable_slurm();
  const auto deadline = deadline_of(known);
  const auto file = find_slurm_conf();
  if (file == "/dev/null") return without_slurm(slurm, "$SLURM_CONF names no configuration");
  if (file.empty() && !find_scontrol()) return without_slurm(slurm, "Slurm is not installed");

  SlurmConf conf;
  if (!file.empty()) {
    try {
      conf = parse_slurm_conf(file, [&](const fs::path& path) {
        auto texts = read_slurm_files(path);
        for (const auto& [name, text] : texts) {
          slurm.set_changed_at(std::max(slurm.changed_at(), time_of_last_change(name)));
        }
        return texts;
      });
    } catch (const Error& error) {
      // scontrol would only wait a minute for the same file.
      return {slurm_topic.fault(error.what(),
                                "every user must be able to read slurm.conf and what it "
                                "includes; $SLURM_CONF names another place")};
    }
    slurm.set_file(printable(file.string()));
    *slurm.mutable_options() = options_of(conf);
  }
  SlurmConf shown;
  try {
    shown = parse_shown_config(ask({"scontrol", "show", "config"}, slurm, deadline));
  } catch (const Error& error) {
    const std::string_view cause = error.what();
    if (file.empty() && cause.find("resolve_ctls_from_dns_srv") != std::string_view::npos) {
      return without_slurm(slurm, "Slurm's commands are here, but no slurm.conf and no controller");
    }
    find_role(conf, false, deadline, slurm);
    return {slurm_topic.could_not_tell(
        fmt::format("cannot ask the controller{}: {}",
                    file.empty() ? "" : " whether it runs with " + file.string(), cause),
        "check that slurmctld is up, and has this node's MUNGE key: scontrol ping")};
  }
  find_role(file.empty() ? shown : conf, true, deadline, slurm);
  // Its default is compiled into Slurm.
  slurm.mutable_options()->set_plugin_path(conf.last("plugindir", shown.last("plugindir")));
  if (!file.empty()) return {compare(slurm, options_of(shown))};
  *slurm.mutable_options() = options_of(shown);
  return {slurm_topic.ok("there is no slurm.conf here, so these are the controller's settings")};
}

std::vector<std::string> differences(const internal::SlurmOptions& file,
                                     const internal::SlurmOptions& running) {
  std::vector<std::string> keys;
  const auto note = [&](const char* key, bool is_same) {
    if (!is_same) keys.emplace_back(key);
  };
  note("Prolog", std::ranges::equal(file.prologs(), running.prologs(), is_same_program));
  note("TaskProlog", is_same_program(file.task_prolog(), running.task_prolog()));
  note("Epilog", std::ranges::equal(file.epilogs(), running.epilogs(), is_same_program));
  note("HealthCheckProgram", is_same_program(file.health_check(), running.health_check()));
  note("HealthCheckInterval", file.health_check_seconds() == running.health_check_seconds());
  note("SchedulerParameters", file.holds_on_prolog_failure() == running.holds_on_prolog_failure());
  note("JobRequeue", file.requeues() == running.requeues());
  return keys;
}

Finding without_options(const NodeFacts& known, Topic about) {
  return known.slurm().role() == v1::DoctorReport::WITHOUT_SLURM
             ? about.skipped("no Slurm")
             : about.could_not_tell("Slurm's settings could not be read");
}

Findings judge_requeue(const NodeFacts& known) {
  constexpr Topic requeue{"requeue"};
  if (!known.slurm().has_options()) return {without_options(known, requeue)};
  const auto& options = known.slurm().options();
  Findings faults;
  if (!options.requeues()) {
    faults.push_back(requeue.fault("with JobRequeue=0, a batch job fails when its node is drained",
                                   fmt::format("set JobRequeue=1 {}", then_reconfigure)));
  }
  if (options.holds_on_prolog_failure()) {
    faults.push_back(requeue.fault(
        "without nohold_on_prolog_fail, a batch job is held when its node is drained",
        fmt::format("add nohold_on_prolog_fail to the last SchedulerParameters line {}",
                    then_reconfigure)));
  }
  if (faults.empty()) return {requeue.ok("a batch job whose node is drained runs elsewhere")};
  if (known.config().drains()) return faults;
  for (auto& finding : faults) {
    finding =
        known.config().is_known()
            ? requeue.skipped("draining is off; before you turn it on: " + finding.detail())
            : requeue.could_not_tell("draining may be on; " + finding.detail(), finding.mend());
  }
  return faults;
}

}  // namespace preheat::client::doctor
