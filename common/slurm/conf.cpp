#include "common/slurm/conf.h"

#include <algorithm>

#include "common/error.h"
#include "common/host_list.h"
#include "common/text.h"

namespace preheat {
namespace {

using Pairs = std::vector<std::pair<std::string, std::string>>;

/// Without comments, and with the lines that end in a backslash joined to the next.
std::vector<std::string> logical_lines(std::string_view text) {
  std::vector<std::string> lines(1);
  for (const auto typed : split(text, "\n")) {
    auto& line = lines.back();
    for (const char letter : typed) {
      if (letter == '#' && !line.ends_with('\\')) break;
      if (letter == '#') line.pop_back();
      line += letter;
    }
    line = std::string(trim(line));
    if (line.ends_with('\\')) {
      line.pop_back();
    } else {
      lines.emplace_back();
    }
  }
  return lines;
}

/// KEY=VALUE or KEY="VALUE", with any blanks around the sign.
Pairs pairs_of(std::string_view line) {
  Pairs pairs;
  for (auto equals = line.find('='); equals != line.npos; equals = line.find('=')) {
    const auto key = lower_case(trim(line.substr(0, equals)));
    line = trim(line.substr(equals + 1));
    const bool is_quoted = line.starts_with('"');
    if (is_quoted) line.remove_prefix(1);
    const auto value = line.substr(0, line.find_first_of(is_quoted ? "\"" : " \t"));
    pairs.emplace_back(key, printable(value, value.size()));
    line.remove_prefix(std::min(line.size(), value.size() + 1));
  }
  return pairs;
}

void parse_into(SlurmConf& conf, const fs::path& path, const ReadFiles& read, int depth) {
  if (depth > 16) fail(Fault::bad_input, "{} includes itself", path.string());
  for (const auto& [file, text] : read(path)) {
    for (const auto& line : logical_lines(text)) {
      const auto words = split(line, " \t");
      if (words.size() > 1 && lower_case(words[0]) == "include") {
        std::string name(words[1]);
        if (const auto mark = name.find("%c"); mark != std::string::npos) {
          name.replace(mark, 2, lower_case(conf.last("clustername")));
        }
        parse_into(conf, file.parent_path() / name, read, depth + 1);
      } else if (const auto pairs = pairs_of(line); pairs.empty()) {
        continue;
      } else if (pairs[0].first == "nodename") {
        conf.nodes.emplace_back(pairs.begin(), pairs.end());
      } else {
        conf.values[pairs[0].first].push_back(pairs[0].second);
        if (pairs.size() > 1) conf.other_lines.emplace_back(pairs.begin(), pairs.end());
      }
    }
  }
}

}  // namespace

std::string SlurmConf::last(const std::string& key, const std::string& otherwise) const {
  const auto found = values.find(key);
  return found == values.end() ? otherwise : found->second.back();
}

SlurmConf parse_slurm_conf(const fs::path& file, const ReadFiles& read) {
  SlurmConf conf;
  parse_into(conf, file, read, 0);
  return conf;
}

bool names_host(const std::string& list, std::string_view host) {
  try {
    const auto wanted = lower_case(host);
    return std::ranges::any_of(expand_hosts(lower_case(list)), [&](const auto& name) {
      return name == "localhost" || name == wanted || name.substr(0, name.find('.')) == wanted;
    });
  } catch (const Error&) {
    return false;
  }
}

}  // namespace preheat
