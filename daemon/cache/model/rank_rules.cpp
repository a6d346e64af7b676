#include "daemon/cache/model/rank_rules.h"

#include <vector>

#include "common/digest.h"
#include "common/text.h"

namespace preheat::daemon::cache {

RankRules::RankRules(const internal::Tool::RankBound& table)
    : shared_(table.shared()),
      graphs_(table.graphs()),
      expected_(table.expected()),
      remembers_path_(table.remembers_path()),
      any_mark_("") {
  std::vector<std::string> alternatives;
  for (const auto& [name, pattern] : std::map(table.marks().begin(), table.marks().end())) {
    if (pattern.empty()) continue;
    marks_.emplace(name, pattern);
    alternatives.push_back("(?:" + pattern + ")");
  }
  const auto all_marks = join(alternatives, "|");
  any_mark_ = Pattern(all_marks);
  digest_ = preheat::digest(table.graphs() + '\n' + table.expected() + '\n' + all_marks);
}

void RankRules::search(std::string_view piece, Findings& findings) const {
  findings.has_expected_text = findings.has_expected_text || expected_.matches(piece);
  if (!findings.mark.empty() || !any_mark_.matches(piece)) return;
  for (const auto& [name, pattern] : marks_) {
    if (findings.mark.empty() && pattern.matches(piece)) findings.mark = name;
  }
}

std::string RankRules::reason(std::string_view path, const Findings& findings) const {
  if (!findings.mark.empty()) return findings.mark;
  return graphs_.matches(path) && !findings.has_expected_text ? unrecognized : "";
}

}  // namespace preheat::daemon::cache
