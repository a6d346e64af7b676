#include "client/doctor/hooks.h"

#include <algorithm>
#include <set>

#include "client/doctor/slurm.h"
#include "client/doctor/task_start.h"
#include "client/hooks/slurm_setup.h"
#include "common/installation.h"
#include "common/messages.h"
#include "common/run_directory.h"
#include "common/text.h"
#include "common/users.h"

namespace preheat::client::doctor {
namespace {

bool is(const Hook& hook, const Hook& other) { return hook.key == other.key; }
bool takes_patterns(const Hook& hook) { return is(hook, prolog) || is(hook, epilog); }

std::string shipped_script(const NodeFacts& known, const Hook& hook) {
  const auto& own = known.slurm().shipped_hooks();
  return fmt::format("{}/{}", own.empty() ? "/etc/preheat/slurm" : own, hook.topic.name);
}

std::vector<std::string> named_for(const Hook& hook, const internal::SlurmOptions& options) {
  if (takes_patterns(hook)) {
    const auto& names = is(hook, prolog) ? options.prologs() : options.epilogs();
    return {names.begin(), names.end()};
  }
  const auto& name = is(hook, task_prolog) ? options.task_prolog() : options.health_check();
  return name.empty() ? std::vector<std::string>() : std::vector{name};
}

/// What keeps one file from running, or makes it unsafe to.
void judge_file(const Hook& hook, const HookFile& file, Findings& faults) {
  const auto fault = [&](std::string_view what, std::string_view fix) {
    faults.push_back(hook.topic.fault(fmt::format("{} {}", file.path, what), fix));
  };
  const auto open_up = fmt::format("chmod 755 {} and the directories above it", file.path);
  if (file.is_hidden) {
    if (is(hook, task_prolog)) return fault("is run by each job's user, and you may not", open_up);
    return faults.push_back(hook.topic.could_not_tell("you may not look at " + file.path,
                                                      "run preheat doctor as root"));
  }
  if (!file.exists) {
    return fault("does not exist",
                 "install it, or correct the script or the line of slurm.conf that names it");
  }
  if (!file.is_executable) {
    fault("is not executable", "chmod 755 " + file.path);
  } else if (is(hook, task_prolog) && !file.is_open_to_all) {
    fault("is run by each job's user, and not everybody may", open_up);
  }
  if (file.has_dos_line_ends) {
    fault("has CRLF line ends, and so cannot start", R"(sed -i 's/\r$//' )" + file.path);
  }
  if (!file.other_writer.empty()) {
    fault(fmt::format("runs as {}, and {}", is(hook, task_prolog) ? "every user" : "root",
                      file.other_writer),
          "let only root change it and the directories above it");
  }
}

fs::path tidied(const fs::path& directory) { return (directory / "").lexically_normal(); }

void judge_variables(const NodeFacts& known, const Hook& hook, const HookFiles& files,
                     Findings& faults) {
  std::string run_dir = system_run_directory;
  std::string setter = files.chain.front().path;
  for (const auto& file : files.chain) {
    if (file.run_dir.empty()) continue;
    run_dir = file.run_dir;
    setter = file.path;
  }
  const auto& daemons = known.daemon().run_dir();
  if (!daemons.empty() && run_dir.find('$') == std::string::npos &&
      tidied(run_dir) != tidied(daemons)) {
    faults.push_back(hook.topic.fault(
        fmt::format("the hook looks for the daemon at {}, and not at {}", run_dir, daemons),
        fmt::format("export PREHEAT_RUN_DIR={} in {}", daemons, setter)));
  }
  const bool asks_slurm = is(hook, health_check) || (is(hook, prolog) && known.config().drains());
  if (asks_slurm && !files.finds_slurm_commands) {
    faults.push_back(hook.topic.fault(
        fmt::format("the hook needs Slurm's commands, which are not in {}", hook_path),
        fmt::format("export a PATH that has them in {}", setter)));
  }
}

/// Faults that slurm.conf shows by itself, and so any machine can find.
Findings judge_options(const NodeFacts& known, const Hook& hook) {
  const auto& options = known.slurm().options();
  Findings faults;
  const auto fault = [&](std::string_view detail, std::string_view setting) {
    faults.push_back(hook.topic.fault(detail, fmt::format("set {} {}", setting, then_reconfigure)));
  };
  if (named_for(hook, options).empty()) {
    fault(fmt::format("{} is not set, so {}", hook.key, hook.loss),
          fmt::format("{}={}", hook.key, shipped_script(known, hook)));
  }
  if (is(hook, prolog)) {
    if (options.slurmd_user() != "root") {
      fault(fmt::format("hooks run as {}, and the daemon accepts hooks only from root",
                        options.slurmd_user()),
            "SlurmdUser=root");
    }
    // The hook's own timeouts: for slurmd -G, for the daemon's two responses, and for Slurm to
    // drain the node.
    const auto needed = static_cast<unsigned>(known.config().prolog_seconds()) +
                        prolog_slurmd_timeout.count() + (known.config().drains() ? 22 : 5);
    if (const auto limit = options.prolog_timeout_seconds(); limit > 0 && limit < needed) {
      fault(fmt::format("Slurm drains a node whose prolog takes {} s, and ours may take {} s",
                        limit, needed),
            fmt::format("PrologEpilogTimeout={} or more", needed));
    }
  }
  if (is(hook, health_check)) {
    if (options.health_check_seconds() == 0) {
      fault("HealthCheckInterval is 0, so the program never runs", "HealthCheckInterval=300");
    }
    const auto has = [&](const char* state) {
      return std::ranges::count(options.health_check_states(), state) > 0;
    };
    const bool is_narrowed = has("alloc") || has("mixed") || has("nondrained_idle");
    if (known.config().drains() && is_narrowed && !has("any") && !has("idle")) {
      fault("HealthCheckNodeState leaves drained nodes out, so none is ever resumed",
            "HealthCheckNodeState=ANY,CYCLE");
    }
  }
  return faults;
}

Finding judge_missing_call(const NodeFacts& known, const Hook& hook, const HookFiles& files,
                           std::string_view run_text) {
  const auto named = join(named_for(hook, known.slurm().options()), ", ");
  const auto script = shipped_script(known, hook);
  if (!files.doubt.empty()) {
    return hook.topic.could_not_tell(
        fmt::format("found no call of preheat from {}, but {}; {}", named, files.doubt, run_text),
        "check that it runs " + script);
  }
  const auto fix =
      is_pattern(named)       ? fmt::format("link {} to a name that the pattern matches", script)
      : is(hook, task_prolog) ? fmt::format("call {} from it, with its output passed on", script)
      : is(hook, prolog)      ? fmt::format("call {} from it, and fail when that fails", script)
                              : fmt::format("call {} from it", script);
  return hook.topic.fault(
      fmt::format("{}={} does not lead to preheat, so {}", hook.key, named, hook.loss), fix);
}

std::string describe(const HookFiles& files) {
  std::vector<std::string> paths;
  paths.reserve(files.chain.size());
  for (const auto& file : files.chain) paths.push_back(file.path);
  return paths.size() == 1 ? "Slurm runs " + paths[0] : join(paths, " runs ");
}

std::string describe(const Hook& hook, const std::optional<LastRun>& run) {
  if (!run) return "no run is recorded yet";
  google::protobuf::Timestamp time;
  time.set_seconds(static_cast<std::int64_t>(run->unix_seconds));
  return fmt::format("the last run{}, at {}, {}",
                     is(hook, task_prolog) ? " that a task reported" : "", format_time(time),
                     run->failure.empty() ? "succeeded" : "failed: " + run->failure);
}

/// A run says nothing about settings and scripts that have changed since. Any user can fake one of
/// the task prolog, so that is shown and never decides an outcome.
bool is_evidence(const NodeFacts& known, const Hook& hook, const HookFiles& files,
                 const LastRun& run) {
  return !is(hook, task_prolog) &&
         run.unix_seconds > std::max(files.changed_at, known.slurm().changed_at());
}

}  // namespace

Findings judge_hook(const NodeFacts& known, const Hook& hook, const HookFiles& files,
                    const std::optional<LastRun>& last_run) {
  if (!known.slurm().has_options()) return {without_options(known, hook.topic)};
  auto faults = judge_options(known, hook);
  const auto named = named_for(hook, known.slurm().options());
  if (named.empty()) return faults;
  if (!is_compute_node(known)) {
    if (!faults.empty()) return faults;
    return {hook.topic.skipped(fmt::format(
        "{}={} is set, and its files count only on a compute node", hook.key, join(named, ", ")))};
  }
  // Any of the programs that Slurm starts can fail the job, and not only ours.
  std::set<std::string> judged;
  for (const auto* list : {&files.configured, &files.chain}) {
    for (const auto& file : *list) {
      if (judged.insert(file.path).second) judge_file(hook, file, faults);
    }
  }
  const bool has_run = last_run && is_evidence(known, hook, files, *last_run);
  const auto run_text = describe(hook, last_run);
  if (!files.chain.empty()) {
    if (files.chain.back().exists) judge_variables(known, hook, files, faults);
  } else if (!has_run && std::ranges::all_of(files.configured, &HookFile::exists)) {
    faults.push_back(judge_missing_call(known, hook, files, run_text));
  }
  // A daemon that is down has its own finding, and a restart makes earlier failures history.
  if (has_run && !last_run->failure.empty() && known.daemon().has_status() &&
      last_run->unix_seconds > known.daemon().started_at()) {
    faults.push_back(
        hook.topic.fault(run_text, "remove that cause; the hook's next run clears this fault"));
  }
  if (!faults.empty()) return faults;
  return {hook.topic.ok(files.chain.empty() ? run_text : describe(files) + "; " + run_text)};
}

Findings diagnose_hooks(NodeFacts& known) {
  auto& slurm = *known.mutable_slurm();
  const auto under_prefix = module_directory().parent_path().parent_path() / "etc/preheat/slurm";
  if (std::error_code error; fs::exists(under_prefix, error)) {
    slurm.set_shipped_hooks(printable(under_prefix.string()));
  }
  const auto slurm_user = find_user(slurm.options().slurm_user());
  // Slurm's own user can run anything as anybody already.
  const TrustedWriters trust{.owner = slurm_user ? slurm_user->uid : 0, .groups = true};
  Findings findings;
  for (const auto& hook : {prolog, task_prolog, epilog, health_check}) {
    std::vector<fs::path> programs;
    for (const auto& name : named_for(hook, slurm.options())) {
      if (is_compute_node(known)) programs.push_back(fs::path(slurm.file()).parent_path() / name);
    }
    const auto files =
        find_hook_files(programs, takes_patterns(hook), {hook.topic.name, hook.word}, trust);
    const auto& run_dir = known.daemon().run_dir();
    const auto last_run = run_dir.empty() ? std::nullopt : read_last_run(run_dir, hook.topic.name);
    auto more = judge_hook(known, hook, files, last_run);
    if (is(hook, task_prolog)) {
      more = judge_task_start(known, find_plugin_stack(known, trust), files, std::move(more));
    }
    findings.insert(findings.end(), more.begin(), more.end());
  }
  return findings;
}

}  // namespace preheat::client::doctor
