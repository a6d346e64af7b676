#include "common/slurm/slurmd.h"

#include <unistd.h>

#include <algorithm>

#include <fmt/core.h>

#include "common/slurm/commands.h"
#include "common/text.h"

namespace preheat {
namespace {

/// Where a configless slurmd keeps its copy.
constexpr const char* fetched_conf = "/run/slurm/conf/slurm.conf";

struct RootProcess {
  /// Empty for another user's process, which could have any name.
  std::string name;
  pid_t parent = 0;
  std::uint64_t start_ticks = 0;
};

RootProcess read_root_process(pid_t pid) {
  const auto file = fmt::format("/proc/{}/stat", pid);
  const auto text = try_read_file(file).value_or("");
  const auto name_start = text.find('(') + 1;
  const auto name_end = text.rfind(')');
  const auto fields = split(std::string_view(text).substr(name_end + 1), " ");
  if (fields.size() < 20 || fields[0] == "Z") return {};
  RootProcess process{.name = text.substr(name_start, name_end - name_start),
                      .parent = parse_number<pid_t>(fields[1]).value_or(0),
                      .start_ticks = parse_number<std::uint64_t>(fields[19]).value_or(0)};
  if (!process.name.starts_with("slurm")) return process;
  // The real uid, since a user can start a set-uid program through a link of any name.
  const auto status = try_read_file(fmt::format("/proc/{}/status", pid)).value_or("");
  if (status.find("\nUid:\t0\t") == std::string::npos) process.name.clear();
  return process;
}

/// Also when the namespace may not be read, as from the daemon's sandbox.
bool has_our_host_name(pid_t pid) {
  std::error_code error;
  const auto theirs = fs::read_symlink(fmt::format("/proc/{}/ns/uts", pid), error);
  return error || theirs == fs::read_symlink("/proc/self/ns/uts", error);
}

std::vector<std::string> strings_in(pid_t pid, std::string_view file) {
  const auto text = try_read_file(fmt::format("/proc/{}/{}", pid, file)).value_or("");
  const auto strings = split(text, std::string_view("\0", 1));
  return {strings.begin(), strings.end()};
}

/// Where `letter` stands in a word such as "-Dvf/etc/slurm.conf", unless it is part of a value.
std::size_t find_short_option(std::string_view word, char letter) {
  if (!word.starts_with('-') || word.starts_with("--")) return std::string_view::npos;
  const auto place = word.find(letter);
  return place <= word.find_first_of("dfFLnN") ? place : std::string_view::npos;
}

}  // namespace

SlurmAncestor find_slurm_ancestor() {
  pid_t pid = getppid();
  for (int depth = 0; depth < 32 && pid > 0; ++depth) {
    const auto process = read_root_process(pid);
    if (process.name == "slurmd") return {.slurmd = SlurmdProcess{pid, process.start_ticks}};
    if (process.name == "slurmstepd") return {.is_in_job = true};
    pid = process.parent;
  }
  return {};
}

std::optional<SlurmdProcess> find_running_slurmd() {
  std::optional<SlurmdProcess> oldest;
  for (const pid_t pid : all_processes()) {
    const auto process = read_root_process(pid);
    if (process.name != "slurmd" || !has_our_host_name(pid)) continue;
    if (!oldest || process.start_ticks < oldest->start_ticks) oldest = {pid, process.start_ticks};
  }
  return oldest;
}

std::optional<std::string> SlurmdCommand::option(std::string_view name) const {
  for (auto word = arguments.begin(); word != arguments.end(); ++word) {
    const auto next_word = [&] { return word + 1 == arguments.end() ? "" : word[1]; };
    if (name.size() > 2) {
      if (*word == name) return next_word();
      if (word->starts_with(fmt::format("{}=", name))) return word->substr(name.size() + 1);
    } else if (const auto place = find_short_option(*word, name[1]); place != word->npos) {
      return place + 1 < word->size() ? word->substr(place + 1) : next_word();
    }
  }
  return std::nullopt;
}

fs::path SlurmdCommand::conf_file() const {
  if (option("--conf-server")) return fetched_conf;
  // A relative name was for a directory that slurmd has left since.
  const fs::path named = option("-f").value_or(value_of(environment, "SLURM_CONF"));
  return named.is_absolute() ? named : fs::path();
}

std::string SlurmdCommand::search_path() const {
  const auto own = program.parent_path().parent_path() / "bin";
  return own.is_absolute() ? fmt::format("{}:{}", own.string(), hook_path) : std::string(hook_path);
}

Launch SlurmdCommand::gres_query(const fs::path& conf_file, const std::string& node) const {
  // Without -v, newer releases print nothing where SlurmdDebug is below info.
  Launch launch{.arguments = {program, "-G", "-v", "-f", conf_file, "-N", node},
                .environment = {{"SLURM_CONF", conf_file}}};
  // A dynamic node has its GRES on the command line.
  if (option("-Z")) launch.arguments.emplace_back("-Z");
  if (const auto line = option("--conf"); line && option("-Z")) {
    launch.arguments.insert(launch.arguments.end(), {"--conf", *line});
  }
  // The rest could make it pass for the service itself, to systemd and in its cgroup.
  for (const char* name : {"PATH", "LD_LIBRARY_PATH"}) {
    if (environment.contains(name)) launch.environment[name] = environment.at(name);
  }
  return launch;
}

SlurmdCommand read_command(const SlurmdProcess& slurmd) {
  SlurmdCommand command{.arguments = strings_in(slurmd.pid, "cmdline")};
  if (command.arguments.empty()) return command;
  std::error_code error;
  auto program = fs::read_symlink(fmt::format("/proc/{}/exe", slurmd.pid), error);
  if (error && command.arguments[0].starts_with('/')) program = command.arguments[0];
  // The file itself may be "slurmd (deleted)" after an upgrade, or Debian's slurmd-wlm. Slurm finds
  // no GPUs unless it is started under its usual name.
  if (!program.empty()) command.program = program.replace_filename("slurmd");
  command.arguments.erase(command.arguments.begin());
  for (const auto& assignment : strings_in(slurmd.pid, "environ")) {
    const auto equals = assignment.find('=');
    command.environment.emplace(assignment.substr(0, equals), assignment.substr(equals + 1));
  }
  return command;
}

fs::path find_default_slurm_conf(const std::string& search_path) {
  std::vector<fs::path> files{"/etc/slurm/slurm.conf", "/etc/slurm-llnl/slurm.conf"};
  std::error_code error;
  if (const auto scontrol = find_program("scontrol", search_path)) {
    const auto prefix = fs::canonical(*scontrol, error).parent_path().parent_path();
    if (!error) files.push_back(prefix / "etc/slurm.conf");
  }
  files.emplace_back(fetched_conf);
  const auto found =
      std::ranges::find_if(files, [&](const fs::path& file) { return fs::exists(file, error); });
  return found == files.end() ? fs::path() : *found;
}

}  // namespace preheat
