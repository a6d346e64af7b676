#include "client/doctor/plugin_stack.h"

#include <algorithm>

#include "client/doctor/slurm.h"
#include "client/fleet/slurm.h"
#include "common/text.h"

namespace preheat::client::doctor {
namespace {

/// Without comments and empty lines.
std::vector<std::vector<std::string_view>> words_by_line(std::string_view text) {
  std::vector<std::vector<std::string_view>> lines;
  for (const auto line : split(text, "\n")) {
    auto words = split(line.substr(0, line.find('#')), " \t");
    if (!words.empty()) lines.push_back(std::move(words));
  }
  return lines;
}

void parse_stack_into(std::vector<StackEntry>& entries, const fs::path& pattern,
                      const ReadFiles& read, int depth) {
  if (depth > 16) fail(Fault::bad_input, "{} includes itself", pattern.string());
  for (const auto& [file, text] : read(pattern)) {
    for (const auto& words : words_by_line(text)) {
      if (words.size() < 2) continue;
      if (words[0] == "include") {
        parse_stack_into(entries, file.parent_path() / words[1], read, depth + 1);
      } else if (words[0] == "required" || words[0] == "optional") {
        entries.push_back({.path = std::string(words[1]),
                           .is_required = words[0] == "required",
                           .options = {words.begin() + 2, words.end()}});
      }
    }
  }
}

/// To Slurm and enroot, a missing file is an empty one.
std::map<fs::path, std::string> read_matching_files(const fs::path& pattern) {
  std::map<fs::path, std::string> texts;
  for (const auto& file : glob_untrusted(pattern)) {
    if (std::error_code error; fs::is_regular_file(file, error)) {
      texts[file] = read_untrusted(file, mebibyte);
    }
  }
  return texts;
}

std::vector<fs::path> find_mount_points() {
  std::vector<fs::path> points;
  for (fs::path directory : {"/etc/enroot", "/usr/local/etc/enroot"}) {
    for (const auto& [file, text] : read_matching_files(directory / "enroot.conf")) {
      for (const auto& words : words_by_line(text)) {
        if (words.size() > 1 && words[0] == "ENROOT_SYSCONF_PATH") directory = words[1];
      }
    }
    for (const auto& [file, text] : read_matching_files(directory / "mounts.d/*.fstab")) {
      std::ranges::copy(mount_points_in(text), std::back_inserter(points));
    }
  }
  return points;
}

void look_at_plugin(PluginStack& stack, std::string_view plugin_path, TrustedWriters trust) {
  auto& path = stack.plugin->path;
  std::error_code error;
  for (const fs::path directory : split(plugin_path, ":")) {
    if (fs::exists(directory / path, error)) path = directory / path;
  }
  if (!path.starts_with('/')) {
    stack.plugin_problem = path + " is not in Slurm's PluginDir";
    return;
  }
  stack.other_writer = who_else_controls(path, trust);
  try {
    stack.build = plugin_build_in(read_untrusted(path, 16 * mebibyte));
    if (!stack.build) stack.plugin_problem = path + " is not preheat's SPANK plugin";
  } catch (const Error& failure) {
    if (failure.fault() == Fault::denied) throw;
    stack.plugin_problem = failure.what();
  }
  stack.has_programs =
      stack.build && fs::exists(stack.build->program_directory / "preheat-task-prolog", error);
}

}  // namespace

std::vector<StackEntry> parse_plugin_stack(const fs::path& file, const ReadFiles& read) {
  std::vector<StackEntry> entries;
  parse_stack_into(entries, file, read, 0);
  return entries;
}

std::vector<fs::path> mount_points_in(std::string_view fstab) {
  constexpr std::string_view blank = "\\040";
  std::vector<fs::path> points;
  for (const auto& words : words_by_line(fstab)) {
    if (!words[0].starts_with('/') && !words[0].starts_with('$')) continue;
    std::string point(words.size() > 1 ? words[1] : words[0]);
    for (auto start = point.find(blank); start != point.npos; start = point.find(blank)) {
      point.replace(start, blank.size(), " ");
    }
    points.push_back((fs::path("/") / point / "").lexically_normal().parent_path());
  }
  return points;
}

std::optional<PluginBuild> plugin_build_in(std::string_view file_content) {
  constexpr std::string_view mark = "preheat-spank 0x";
  const auto start = file_content.find(mark);
  if (start == file_content.npos) return std::nullopt;
  auto text = file_content.substr(start + mark.size());
  text = text.substr(0, text.find('\0'));
  unsigned number = 0;
  const auto* end = std::from_chars(text.data(), text.data() + text.size(), number, 16).ptr;
  return PluginBuild{.slurm = {number >> 16, (number >> 8) & 0xff, number & 0xff},
                     .program_directory = trim(text.substr(end - text.data()))};
}

std::optional<SlurmVersion> parse_slurm_version(std::string_view text) {
  std::vector<unsigned> numbers;
  for (const auto piece : split(text, " .-\n")) {
    if (const auto number = parse_number<unsigned>(piece)) numbers.push_back(*number);
  }
  if (numbers.size() < 3) return std::nullopt;
  return SlurmVersion{numbers[0], numbers[1], numbers[2]};
}

PluginStack find_plugin_stack(const NodeFacts& known, TrustedWriters trust) {
  PluginStack stack;
  const auto& options = known.slurm().options();
  if (known.slurm().file().empty()) return stack;
  stack.file = fs::path(known.slurm().file()).parent_path() /
               (options.plugin_stack().empty() ? "plugstack.conf" : options.plugin_stack());
  try {
    for (const auto& entry : parse_plugin_stack(stack.file, read_matching_files)) {
      const auto name = fs::path(entry.path).filename().string();
      if (name.find("pyxis") != name.npos) {
        stack.has_pyxis = true;
        stack.pyxis_follows_plugin = stack.plugin.has_value();
      } else if (name.find("preheat") != name.npos && !stack.plugin) {
        stack.plugin = entry;
      }
    }
    if (!is_compute_node(known) || (!stack.plugin && !stack.has_pyxis)) return stack;
    if (stack.has_pyxis) stack.mount_points = find_mount_points();
    if (stack.plugin) look_at_plugin(stack, options.plugin_path(), trust);
    stack.slurm = parse_slurm_version(
        ask_slurm({"scontrol", "--version"}, deadline_of(known), std::string(hook_path)));
  } catch (const Error& error) {
    stack.error = error.what();
  }
  return stack;
}

}  // namespace preheat::client::doctor
