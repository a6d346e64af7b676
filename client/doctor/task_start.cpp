#include "client/doctor/task_start.h"

#include <algorithm>

#include "client/doctor/slurm.h"
#include "common/installation.h"
#include "common/run_directory.h"

namespace preheat::client::doctor {
namespace {

constexpr Topic task_topic = task_prolog.topic;

std::string release_name(const SlurmVersion& version) {
  return fmt::format("{}.{:02}", version.year, version.month);
}

fs::path shared_file(std::string_view name) {
  return module_directory().parent_path().parent_path() / "share/preheat" / name;
}

fs::path without_last_slash(const fs::path& directory) {
  return (directory / "").lexically_normal().parent_path();
}

fs::path daemons_run_directory(const NodeFacts& known) {
  const auto& named = known.daemon().run_dir();
  return named.empty() ? system_run_directory : without_last_slash(named);
}

/// These start a TaskProlog through slurmstepd's own program, which a container lacks.
bool needs_slurmstepd_in_image(const SlurmVersion& version) {
  return (version.is_same_release({24, 11}) && version.update < 7) ||
         (version.is_same_release({25, 5}) && version.update < 2);
}

bool is_in_containers(const PluginStack& stack, const fs::path& path) {
  return std::ranges::any_of(stack.mount_points, [&](const fs::path& point) {
    return (path.lexically_normal().string() + "/").starts_with(point.string() + "/");
  });
}

/// Faults that plugstack.conf shows by itself, and so any machine can find.
void judge_plugins_line(const PluginStack& stack, Findings& faults) {
  const auto& plugin = *stack.plugin;
  if (plugin.is_required) {
    faults.push_back(task_topic.fault(
        plugin.path + " is required, so every job fails once Slurm is upgraded without it",
        "list it as optional in " + stack.file));
  }
  if (stack.pyxis_follows_plugin) {
    faults.push_back(task_topic.fault(
        plugin.path + " comes before pyxis, so container jobs get paths that they may not have",
        "move its line to the end of " + stack.file));
  }
  for (const auto& option : plugin.options) {
    if (option == "summary" || option.starts_with("run_dir=")) continue;
    faults.push_back(
        task_topic.fault(fmt::format("{} ignores the unknown option \"{}\"", plugin.path, option),
                         "its options are summary and run_dir=DIRECTORY"));
  }
}

void judge_plugins_file(const NodeFacts& known, const PluginStack& stack, Findings& faults) {
  const auto& path = stack.plugin->path;
  const auto rebuild = [&](const std::string& detail) {
    faults.push_back(
        task_topic.fault(fmt::format("{}, so {}", detail, task_prolog.loss),
                         fmt::format("with this Slurm's headers: cc -shared -fPIC -o {} {}", path,
                                     shared_file("preheat_spank.c").string())));
  };
  if (!stack.build) return rebuild(stack.plugin_problem);
  if (stack.slurm && !stack.slurm->is_same_release(stack.build->slurm)) {
    rebuild(fmt::format("{} was built for Slurm {}, and {} does not load it", path,
                        release_name(stack.build->slurm), release_name(*stack.slurm)));
  } else if (!stack.has_programs) {
    rebuild(fmt::format("{} looks for preheat in {}, where it is not", path,
                        stack.build->program_directory.string()));
  }
  if (!stack.other_writer.empty()) {
    faults.push_back(
        task_topic.fault(fmt::format("{} runs as root, and {}", path, stack.other_writer),
                         "let only root change it and the directories above it"));
  }
  fs::path run_dir = system_run_directory;
  for (const auto& option : stack.plugin->options) {
    if (option.starts_with("run_dir=")) run_dir = option.substr(option.find('=') + 1);
  }
  if (const auto daemons = daemons_run_directory(known); without_last_slash(run_dir) != daemons) {
    faults.push_back(task_topic.fault(
        fmt::format("the SPANK plugin looks for the daemon at {}, and not at {}", run_dir.string(),
                    daemons.string()),
        fmt::format("add run_dir={} to its line in {}", daemons.string(), stack.file)));
  }
}

void judge_containers(const NodeFacts& known, const PluginStack& stack, const HookFiles& files,
                      Findings& faults) {
  const auto install_mounts = fmt::format("copy {} to /etc/enroot/mounts.d/50-preheat.fstab",
                                          shared_file("slurm/enroot.fstab").string());
  const std::string do_without =
      files.chain.empty() ? "do without a TaskProlog"
      : stack.plugin      ? "remove preheat's TaskProlog, since the SPANK plugin takes its place"
                     : "replace preheat's TaskProlog with its SPANK plugin (docs/containers.md)";
  const auto& run = files.chain.empty() ? files.configured : files.chain;
  const auto unmounted = std::ranges::find_if(
      run, [&](const HookFile& file) { return !is_in_containers(stack, file.path); });
  if (!run.empty() && stack.slurm && needs_slurmstepd_in_image(*stack.slurm)) {
    faults.push_back(task_topic.fault(
        fmt::format("under Slurm {}.{}, any TaskProlog fails pyxis jobs whose image lacks Slurm's "
                    "libraries",
                    release_name(*stack.slurm), stack.slurm->update),
        do_without + ", or upgrade to 24.11.7, 25.05.2 or later"));
  } else if (unmounted != run.end()) {
    // Our script carries on without its program.
    const bool is_harmless = unmounted != run.begin() && unmounted + 1 == run.end() &&
                             unmounted[-1].path.ends_with("preheat/slurm/task-prolog");
    faults.push_back(task_topic.fault(
        fmt::format("pyxis runs the TaskProlog inside the container, where enroot does not mount "
                    "{}, so container jobs {}",
                    unmounted->path, is_harmless ? "get no caches" : "fail"),
        do_without + ", or mount that file in /etc/enroot/mounts.d"));
  }
  // The caches' directory is a link, which a mount of its parent would leave dangling.
  const auto run_directory = daemons_run_directory(known);
  const auto caches = run_directory / "cache";
  const bool has_caches = std::ranges::count(stack.mount_points, caches) > 0;
  if (!has_caches || !is_in_containers(stack, jobs_directory(run_directory))) {
    faults.push_back(task_topic.fault(
        fmt::format("enroot does not mount {}, so pyxis jobs get no caches",
                    (has_caches ? jobs_directory(run_directory) : caches).string()),
        run_directory == system_run_directory
            ? install_mounts
            : fmt::format("{}, with {} in its paths", install_mounts, run_directory.string())));
  }
}

}  // namespace

Findings judge_task_start(const NodeFacts& known, const PluginStack& stack, const HookFiles& files,
                          Findings of_task_prolog) {
  if (!known.slurm().has_options()) return of_task_prolog;
  if (stack.file.empty() && known.slurm().options().task_prolog().empty()) {
    return {task_topic.skipped(
        "TaskProlog is not set, and only a node with slurm.conf can see the SPANK plugin")};
  }
  Findings findings;
  if (stack.plugin) judge_plugins_line(stack, findings);
  if (!stack.error.empty()) {
    findings.push_back(task_topic.could_not_tell("cannot check the SPANK plugins: " + stack.error));
  } else if (is_compute_node(known)) {
    if (stack.plugin) judge_plugins_file(known, stack, findings);
    if (stack.has_pyxis) judge_containers(known, stack, files, findings);
  }
  if (stack.plugin && files.chain.empty()) {
    const auto listed = fmt::format("{} lists the SPANK plugin {}", stack.file, stack.plugin->path);
    of_task_prolog = {
        is_compute_node(known)
            ? task_topic.ok(listed)
            : task_topic.skipped(listed + ", whose file counts only on a compute node")};
  }
  if (findings.empty()) return of_task_prolog;
  std::ranges::copy_if(of_task_prolog, std::back_inserter(findings), [](const Finding& each) {
    return each.outcome() != Finding::OK && each.outcome() != Finding::SKIPPED;
  });
  return findings;
}

}  // namespace preheat::client::doctor
