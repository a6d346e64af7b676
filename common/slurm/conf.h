/// Reads slurm.conf, and the other files that have its syntax.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "common/file.h"

namespace preheat {

struct SlurmConf {
  using Line = std::map<std::string, std::string>;

  /// By the first key of each line, in lower case: every value that it was given, in order.
  std::map<std::string, std::vector<std::string>> values;
  /// The pairs of each NodeName line.
  std::vector<Line> nodes;
  /// The pairs of each other line that has several.
  std::vector<Line> other_lines;

  /// A key's last value, which is the one that Slurm uses for most keys.
  [[nodiscard]] std::string last(const std::string& key, const std::string& otherwise = "") const;
};

/// The texts of the files that a path names: one, or for a pattern any number.
using ReadFiles = std::function<std::map<fs::path, std::string>(const fs::path&)>;

/// Follows Include. Throws what `read` throws, and for files that include each other.
[[nodiscard]] SlurmConf parse_slurm_conf(const fs::path& file, const ReadFiles& read);

/// Whether a host list has this name, or "localhost". False for a list that is faulty.
[[nodiscard]] bool names_host(const std::string& list, std::string_view host);

}  // namespace preheat
