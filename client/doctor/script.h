/// What a hook's script says, read without running it. It knows as much of the shell as such
/// scripts commonly use: comments, quotes, and variables with plain values.
#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "common/file.h"

namespace preheat::client::doctor {

struct Script {
  /// The program of preheat's that it runs for the hook in question, or else empty.
  std::string program;
  /// What it sets these variables to, or else empty.
  std::string run_dir;
  std::string search_path;
  /// The files that it names, and the patterns that it goes through: it may run those.
  std::vector<std::string> paths;
  /// Those that it hands to a shell, and so need not be executable.
  std::set<std::string> interpreted;
  /// It names something of preheat's, or runs a directory, in a way that cannot be followed.
  bool is_obscure = false;
  /// The kernel then looks for an interpreter whose name ends in a carriage return.
  bool has_dos_line_ends = false;
};

/// `hook` is the word after `preheat hook`, and `file` where the text is from.
[[nodiscard]] Script read_script(std::string_view text, std::string_view hook,
                                 const fs::path& file);

}  // namespace preheat::client::doctor
