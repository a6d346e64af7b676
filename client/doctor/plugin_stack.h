/// Slurm's plugstack.conf, preheat's SPANK plugin in it, and the mounts of pyxis's containers.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "client/doctor/node_facts.h"
#include "client/doctor/slurm_conf.h"
#include "client/doctor/untrusted_paths.h"

namespace preheat::client::doctor {

struct SlurmVersion {
  unsigned year = 0;
  unsigned month = 0;
  unsigned update = 0;

  [[nodiscard]] bool is_same_release(const SlurmVersion& other) const {
    return year == other.year && month == other.month;
  }
};

struct StackEntry {
  std::string path;
  bool is_required = false;
  std::vector<std::string> options;
};

/// What the file of preheat's plugin says about itself.
struct PluginBuild {
  SlurmVersion slurm;
  fs::path program_directory;
};

struct PluginStack {
  /// Empty when there is no slurm.conf here to find it by.
  std::string file;
  /// Why it could not be read.
  std::string error;
  /// The first entry whose file has "preheat" in its name.
  std::optional<StackEntry> plugin;
  bool has_pyxis = false;
  bool pyxis_follows_plugin = false;

  // The rest is known only on a compute node.
  std::optional<SlurmVersion> slurm;
  /// Absent when the plugin's file cannot be read or is something else, as `plugin_problem` says.
  std::optional<PluginBuild> build;
  std::string plugin_problem;
  /// From who_else_controls.
  std::string other_writer;
  bool has_programs = false;
  /// Where enroot mounts something in every container.
  std::vector<fs::path> mount_points;
};

/// Follows `include`. Throws what `read` throws, and for files that include each other.
[[nodiscard]] std::vector<StackEntry> parse_plugin_stack(const fs::path& file,
                                                         const ReadFiles& read);
/// In one of enroot's .fstab files. An empty file system does not count.
[[nodiscard]] std::vector<fs::path> mount_points_in(std::string_view fstab);
[[nodiscard]] std::optional<PluginBuild> plugin_build_in(std::string_view file_content);
/// "slurm 24.11.5", as `scontrol --version` prints it.
[[nodiscard]] std::optional<SlurmVersion> parse_slurm_version(std::string_view text);

[[nodiscard]] PluginStack find_plugin_stack(const NodeFacts& known, TrustedWriters trust);

}  // namespace preheat::client::doctor
