#include "daemon/config/drain_config.h"

#include "common/checks/drain_causes.h"
#include "common/error.h"
#include "common/typed.h"
#include "common/units.h"

namespace preheat::daemon {
namespace {

void parse_drain_cap(std::string_view typed, v1::DrainPolicy& policy) {
  const auto plain = plain_typing(typed);
  const auto text = trim(plain);
  if (text.starts_with("0.") && !text.ends_with('%')) {
    fail(Fault::bad_input, "\"{}\" is not a number of nodes; write a percentage like \"5%\"", text);
  }
  if (!text.ends_with('%')) return policy.set_max_nodes(parse_positive(text));
  const auto percent = parse_number<double>(trim(text.substr(0, text.size() - 1))).value_or(0);
  const bool in_range = percent > 0 && percent <= 100;
  if (!in_range) fail(Fault::bad_input, "\"{}\" is not a percentage above 0% and up to 100%", text);
  policy.set_max_share(percent / 100);
}

std::vector<v1::Fault::Cause> parse_cause(std::string_view typed) {
  auto name = lower_case(typed);
  std::ranges::replace(name, '-', '_');
  if (const auto cause = checks::find_cause(name)) return {*cause};
  auto causes = checks::all_causes();
  if (name == "default") {
    std::erase_if(causes, [](auto cause) { return !checks::drains_by_default(cause); });
    return causes;
  }
  std::vector<std::string> known{"default"};
  for (const auto cause : causes) known.push_back(name_of(cause));
  fail(Fault::bad_input, "\"{}\" is not one of {}{}", printable(typed, 60), join(known, ", "),
       suggestion(name, known));
}

void read_drain_causes(const Setting& setting, v1::DrainPolicy& policy) {
  for (const auto& typed : setting.texts()) {
    const auto text = plain_typing(typed);
    for (const auto name : split(text, ",; \t\n")) {
      for (const auto cause : parse_cause(name)) policy.add_causes(cause);
    }
  }
  // An empty list would read as the default.
  if (policy.causes().empty()) {
    fail(Fault::bad_input, "it names no cause; to drain for none, set enabled = false");
  }
}

}  // namespace

void read_drain(const Setting& table, v1::DrainPolicy& policy) {
  table.read_members(
      {{"enabled", [&](const Setting& setting) { policy.set_enabled(setting.boolean()); }},
       {"max_nodes", [&](const Setting& setting) { parse_drain_cap(setting.text(), policy); }},
       {"causes", [&](const Setting& setting) { read_drain_causes(setting, policy); }}});
}

}  // namespace preheat::daemon
