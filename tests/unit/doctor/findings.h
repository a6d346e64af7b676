/// Findings as one text, for tests to match.
#pragma once

#include "client/doctor/node_facts.h"
#include "common/messages.h"

namespace preheat::client::doctor {

/// "fault: DETAIL -> FIX".
inline std::string said(const Finding& finding) {
  return fmt::format("{}: {} -> {}", name_of(finding.outcome()), finding.detail(), finding.mend());
}

inline std::string said(const Findings& findings) {
  std::string text;
  for (const auto& finding : findings) text += said(finding) + "\n";
  return text;
}

inline NodeFacts known_from(std::string_view json) {
  NodeFacts known;
  if (!from_json(json, known)) fail(Fault::bad_input, "not valid NodeFacts: {}", json);
  return known;
}

}  // namespace preheat::client::doctor
