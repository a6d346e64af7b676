/// Follows a hook from slurm.conf through patterns, links and scripts to preheat.
#pragma once

#include <string>
#include <vector>

#include "client/doctor/careful_files.h"
#include "client/doctor/script.h"

namespace preheat::client::doctor {

/// A file on the way.
struct Step {
  std::string path;
  bool exists = false;
  /// The caller may not look, so nothing else is known.
  bool is_hidden = false;
  bool is_executable = false;
  /// Others may run it, and pass through the directories above it.
  bool is_open_to_all = false;
  /// From who_else_controls.
  std::string outsider;
  Script script;
};

struct Trail {
  /// What slurm.conf names, with patterns filled in.
  std::vector<Step> starts;
  /// From one of those to preheat's program, or to a file of preheat's that is missing. Empty when
  /// none was found.
  std::vector<Step> steps;
  /// Why preheat may be called all the same.
  std::string doubt;
  bool finds_slurm_commands = true;
};

/// `word` is the one after `preheat hook`.
[[nodiscard]] Trail follow_hook(const std::vector<fs::path>& programs, bool may_be_patterns,
                                std::string_view word, Trust trust);

}  // namespace preheat::client::doctor
