#include "common/slurm/private_directories.h"

#include <algorithm>

#include <fmt/core.h>

#include "common/text.h"

namespace preheat {
namespace {

/// One set of the plugin's options: the defaults, or those of some nodes.
struct NamespaceOptions {
  std::string nodes;
  std::string base_path;
  std::string dirs;
  /// In namespace.yaml they replace `dirs`.
  std::string dir_confs;

  void override_with(const NamespaceOptions& other) {
    if (!other.base_path.empty()) base_path = other.base_path;
    if (!other.dirs.empty()) dirs = other.dirs;
    if (!other.dir_confs.empty()) dir_confs = other.dir_confs;
  }
};

NamespaceOptions options_in(SlurmConf::Line line) {
  return {.base_path = line["basepath"], .dirs = line["dirs"]};
}

NamespaceOptions job_container_options(const SlurmConf& conf, const std::string& node) {
  NamespaceOptions options{.base_path = conf.last("basepath"), .dirs = conf.last("dirs")};
  for (const auto& line : conf.other_lines) options.override_with(options_in(line));
  for (const auto& line : conf.nodes) {
    if (names_host(line.at("nodename"), node)) options.override_with(options_in(line));
  }
  return options;
}

/// The words of a YAML value between commas, without the punctuation of its lists and mappings.
std::string yaml_words(std::string_view value) {
  std::vector<std::string> words;
  for (auto word : split(value, " \t\r\n\"'{}")) {
    while (word.starts_with('[') || word.starts_with(',')) word.remove_prefix(1);
    // The brackets of "n[1-4]" stay.
    while (word.ends_with(',') ||
           (word.ends_with(']') && std::ranges::count(word, ']') > std::ranges::count(word, '['))) {
      word.remove_suffix(1);
    }
    if (!word.empty() && word != "-") words.emplace_back(word);
  }
  return join(words, ",");
}

/// Each key in the order of the text, with its words. In namespace.yaml that order shows where a
/// key belongs, in block style as in flow style, so indentation is not needed.
std::vector<std::pair<std::string, std::string>> yaml_pairs(std::string_view file) {
  std::string text;
  for (const auto line : split(file, "\n")) {
    if (!trim(line).starts_with('#')) (text += line.substr(0, line.find(" #"))) += '\n';
  }
  std::vector<std::pair<std::string, std::string>> pairs;
  std::size_t value_start = 0;
  for (auto colon = text.find(':'); colon != text.npos; colon = text.find(':', colon + 1)) {
    if (std::string_view(" \t\r\n\"'[{").find(text[colon + 1]) == std::string_view::npos) continue;
    const auto before = std::string_view(text).substr(value_start, colon - value_start);
    const auto key_end = before.find_last_not_of(" \"'") + 1;
    const auto key_start = before.substr(0, key_end).find_last_of(" \t\n\"'[{,") + 1;
    if (!pairs.empty()) pairs.back().second = yaml_words(before.substr(0, key_start));
    pairs.emplace_back(before.substr(key_start, key_end - key_start), "");
    value_start = colon + 1;
  }
  if (!pairs.empty()) pairs.back().second = yaml_words(text.substr(value_start));
  return pairs;
}

NamespaceOptions namespace_yaml_options(std::string_view text, const std::string& node) {
  NamespaceOptions defaults;
  std::vector<NamespaceOptions> node_confs;
  auto* current = &defaults;
  std::string first_key;  // Of the current entry, while its other key is still to come.
  for (const auto& [key, value] : yaml_pairs(text)) {
    // A directory has "options" too, which are words and not a mapping.
    if (key == "nodes" || (key == "options" && value.empty())) {
      const bool completes_entry = !first_key.empty() && first_key != key;
      if (!completes_entry) current = &node_confs.emplace_back();
      first_key = completes_entry ? "" : key;
    }
    if (key == "defaults") current = &defaults;
    if (key == "nodes") current->nodes = value;
    if (key == "base_path" && current->base_path != "none") current->base_path = value;
    if (key == "dirs") current->dirs = value;
    if (key == "path") current->dir_confs += value + ",";
  }
  const auto own = std::ranges::find_if(
      node_confs, [&](const NamespaceOptions& each) { return names_host(each.nodes, node); });
  if (own != node_confs.end()) defaults.override_with(*own);
  return defaults;
}

}  // namespace

internal::PrivateDirectories read_private_directories(const fs::path& slurm_conf,
                                                      const std::string& node,
                                                      const ReadFiles& read) {
  const auto conf = parse_slurm_conf(slurm_conf, read);
  const auto plugin = conf.last("namespacetype", conf.last("jobcontainertype"));
  NamespaceOptions options;
  if (plugin.ends_with("tmpfs")) {
    const auto file = slurm_conf.parent_path() / "job_container.conf";
    options = job_container_options(parse_slurm_conf(file, read), node);
  } else if (plugin.ends_with("linux")) {
    for (const auto& [file, text] : read(slurm_conf.parent_path() / "namespace.yaml")) {
      options = namespace_yaml_options(text, node);
    }
  }
  internal::PrivateDirectories directories;
  if (options.base_path.empty() || lower_case(options.base_path) == "none") return directories;
  directories.set_plugin(plugin);
  if (options.dirs.empty()) options.dirs = "/tmp,/dev/shm";
  for (const fs::path path :
       split(options.dir_confs.empty() ? options.dirs : options.dir_confs, ",")) {
    if (!path.is_absolute()) continue;
    directories.add_paths(printable(path.string()));
    std::error_code error;
    const auto target = fs::canonical(path, error);
    if (!error && target / "" != path / "") directories.add_paths(printable(target.string()));
  }
  return directories;
}

std::string why_hidden_from_jobs(const internal::PrivateDirectories& directories,
                                 const fs::path& path) {
  const auto with_slash = [](const fs::path& name) {
    return (name / "").lexically_normal().string();
  };
  for (const auto& directory : directories.paths()) {
    if (!with_slash(path).starts_with(with_slash(directory))) continue;
    return fmt::format("{} gives each job its own {}", directories.plugin(), directory);
  }
  return "";
}

}  // namespace preheat
