/// Reads slurm.conf, and what `scontrol show config` prints, for the settings that affect preheat.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/file.h"
#include "preheat/internal/doctor.pb.h"

namespace preheat::client::doctor {

struct SlurmConf {
  /// By key in lower case: every value that it was given, in order.
  std::map<std::string, std::vector<std::string>> values;
  /// The pairs of each NodeName line.
  std::vector<std::map<std::string, std::string>> nodes;

  /// A key's last value, which is the one that Slurm uses for most keys.
  [[nodiscard]] std::string last(const std::string& key, const std::string& otherwise = "") const;
};

/// The texts of the files that a path names: one, or for a pattern any number.
using ReadFiles = std::function<std::map<fs::path, std::string>(const fs::path&)>;

/// Follows Include. Throws what `read` throws, and for files that include each other.
[[nodiscard]] SlurmConf parse_slurm_conf(const fs::path& file, const ReadFiles& read);
[[nodiscard]] SlurmConf parse_shown_config(std::string_view text);

[[nodiscard]] internal::SlurmOptions options_of(const SlurmConf& conf);

/// The GPUs in the GRES of the node with this name or host name, if there is one.
[[nodiscard]] std::optional<unsigned> gres_gpus_of(const SlurmConf& conf, std::string_view host);

}  // namespace preheat::client::doctor
