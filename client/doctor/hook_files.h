/// The files that slurm.conf names for a hook, and a text search from them to preheat's program.
/// The search finds mistakes before the first job. It does not interpret the shell: where a script
/// computes a path, only the hook's recorded last run can tell.
#pragma once

#include <string>
#include <vector>

#include "client/doctor/untrusted_paths.h"

namespace preheat::client::doctor {

struct HookFile {
  std::string path;
  bool exists = false;
  /// The caller may not look at it, so nothing else is known.
  bool is_hidden = false;
  bool is_executable = false;
  /// Every user may run it, and pass through the directories above it.
  bool is_open_to_all = false;
  /// The kernel then looks for an interpreter whose name ends in a carriage return.
  bool has_dos_line_ends = false;
  /// From who_else_controls.
  std::string other_writer;
  /// The script's PREHEAT_RUN_DIR and PATH. Empty when it sets none.
  std::string run_dir;
  std::string search_path;
};

struct HookFiles {
  /// What slurm.conf names, with patterns expanded.
  std::vector<HookFile> configured;
  /// From one of those to preheat's program, or to a script of preheat's that is missing. Empty
  /// when the search found neither.
  std::vector<HookFile> chain;
  /// Why the search may have missed a call of preheat.
  std::string doubt;
  bool finds_slurm_commands = true;
  /// When a searched script or directory last changed, in Unix seconds.
  double changed_at = 0;
};

struct HookNames {
  /// The name of the script that preheat ships.
  std::string_view script;
  /// The word after `preheat hook`.
  std::string_view command;
};

[[nodiscard]] HookFiles find_hook_files(const std::vector<fs::path>& programs, bool may_be_patterns,
                                        HookNames names, TrustedWriters trust);

}  // namespace preheat::client::doctor
