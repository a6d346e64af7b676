#include "daemon/config/tool_table.h"

#include <algorithm>

#include "common/error.h"
#include "common/messages.h"
#include "common/text.h"
#include "daemon/base/pattern.h"

namespace preheat::daemon {
namespace {

using TextMap = google::protobuf::Map<std::string, std::string>;
using Check = void (*)(const std::string& key, const std::string& text);

constexpr std::string_view word_characters = "abcdefghijklmnopqrstuvwxyz0123456789_";

bool is_word(std::string_view text) {
  return !text.empty() && text.size() <= 64 &&
         lower_case(text).find_first_not_of(word_characters) == std::string::npos;
}

void check_variable(const std::string& name, const std::string& value) {
  if (!is_word(name) || std::isdigit(name[0]) != 0) {
    fail(Fault::bad_input, "a variable's name holds only letters, digits and _");
  }
  if (printable(value) != value) fail(Fault::bad_input, "the value holds a control character");
}

void check_directory(const std::string& name, const std::string& subdirectory) {
  check_variable(name, subdirectory);
  if (!subdirectory.empty() && !is_word(subdirectory)) {
    fail(Fault::bad_input, "give \"\" for the tool's own directory, or a plain name inside it");
  }
}

/// The value, other than 0, that has this name in lower case.
template <typename Enum>
Enum enum_named(const std::string& name, const char* kind) {
  std::vector<std::string> known;
  const auto& type = *google::protobuf::GetEnumDescriptor<Enum>();
  for (int index = 1; index < type.value_count(); ++index) {
    const auto value = static_cast<Enum>(type.value(index)->number());
    if (known.emplace_back(name_of(value)) == name) return value;
  }
  fail(Fault::bad_input, "unknown {}; there are {}", kind, join(known, ", "));
}

void read_formats(const Setting& table, internal::Tool& tool) {
  tool.clear_formats();
  for (const auto& member : table.members()) {
    member.read_with([&](const Setting& setting) {
      auto& rule = *tool.add_formats();
      rule.set_format(enum_named<internal::Tool::Format>(setting.key(), "format"));
      check_pattern(setting.text(), 0);
      rule.set_pattern(setting.text());
      if (rule.format() == internal::Tool::CUDA) tool.set_index(internal::Tool::CUDA_DRIVER);
    });
  }
}

Setting::Reader map_into(TextMap& map, Check check) {
  return [&map, check](const Setting& table) {
    map.clear();
    for (const auto& member : table.members()) {
      member.read_with([&](const Setting& setting) { check(setting.key(), setting.text()); });
      map[member.key()] = member.text();
    }
  };
}

Setting::Reader pattern_into(std::string& pattern, int groups = 0) {
  return [&pattern, groups](const Setting& setting) {
    check_pattern(setting.text(), groups);
    pattern = setting.text();
  };
}

void check_mark(const std::string& reason, const std::string& pattern) {
  if (!is_word(reason)) fail(Fault::bad_input, "a reason's name holds only letters, digits and _");
  check_pattern(pattern, 0);
}

void read_rank_bound(const Setting& table, internal::Tool::RankBound& rules) {
  table.read_members({
      {"shared", pattern_into(*rules.mutable_shared())},
      {"locks",
       [&](const Setting& setting) {
         check_directory(setting.key(), setting.text());
         rules.set_locks(setting.text());
       }},
      {"graphs", pattern_into(*rules.mutable_graphs())},
      {"expected", pattern_into(*rules.mutable_expected())},
      {"marks", map_into(*rules.mutable_marks(), check_mark)},
      {"remembers_path", pattern_into(*rules.mutable_remembers_path())},
  });
}

/// False when the row is switched off.
bool read_row(const Setting& row, internal::Tool& tool) {
  bool enabled = true;
  const auto read_required = [&](const Setting& setting) {
    tool.clear_required();
    for (const auto& pattern : setting.texts()) {
      check_pattern(pattern, 0);
      tool.add_required(pattern);
    }
  };
  row.read_members({
      {"enabled", [&](const Setting& setting) { enabled = setting.boolean(); }},
      {"directories", map_into(*tool.mutable_directories(), check_directory)},
      {"settings", map_into(*tool.mutable_settings(), check_variable)},
      {"opt_in", [&](const Setting& setting) { tool.set_opt_in(setting.boolean()); }},
      {"per_driver", [&](const Setting& setting) { tool.set_per_driver(setting.boolean()); }},
      {"lockstep",
       [&](const Setting& setting) {
         tool.set_ranks(setting.boolean() ? internal::Tool::LOCKSTEP
                                          : internal::Tool::RANKS_UNSPECIFIED);
       }},
      {"rank_bound",
       [&](const Setting& setting) { read_rank_bound(setting, *tool.mutable_rank_bound()); }},
      {"prunes_itself", [&](const Setting& setting) { tool.set_prunes_itself(setting.boolean()); }},
      {"evict_under_jobs",
       [&](const Setting& setting) { tool.set_evict_under_jobs(setting.boolean()); }},
      {"single_node", [&](const Setting& setting) { tool.set_single_node(setting.boolean()); }},
      {"grouped_by_job",
       [&](const Setting& setting) { tool.set_grouped_by_job(setting.boolean()); }},
      {"restore_last", [&](const Setting& setting) { tool.set_restore_last(setting.boolean()); }},
      {"share", [&](const Setting& setting) { tool.set_share(setting.boolean()); }},
      {"entry", pattern_into(*tool.mutable_entry(), 1)},
      {"counted", pattern_into(*tool.mutable_counted())},
      {"scratch", pattern_into(*tool.mutable_scratch())},
      {"content", pattern_into(*tool.mutable_content())},
      {"touched", pattern_into(*tool.mutable_touched())},
      {"litter", pattern_into(*tool.mutable_litter())},
      {"required", read_required},
      {"written_last", pattern_into(*tool.mutable_written_last())},
      {"formats", [&](const Setting& setting) { read_formats(setting, tool); }},
  });
  if (tool.directories().empty()) {
    fail(Fault::bad_input, "a new tool needs its variable: directories = {{ NAME = \"\" }}");
  }
  if (tool.entry().empty() && (tool.share() || !tool.counted().empty())) {
    fail(Fault::bad_input, "a tool that is shared or counted needs an `entry` pattern");
  }
  return enabled;
}

}  // namespace

void read_tools(const Setting& table, std::vector<internal::Tool>& tools) {
  for (const auto& member : table.members()) {
    member.read_with([&](const Setting& row) {
      if (!is_word(row.key()) || lower_case(row.key()) != row.key() || row.key() == "job") {
        fail(Fault::bad_input, "a tool's name holds only a-z, 0-9 and _, and is not \"job\"");
      }
      auto tool = std::ranges::find(tools, row.key(), &internal::Tool::name);
      if (tool == tools.end()) tool = tools.emplace(tools.end());
      tool->set_name(row.key());
      if (!read_row(row, *tool)) tools.erase(tool);
    });
  }
}

std::vector<internal::Tool> built_in_tools() {
  constexpr std::string_view text =
#include "tools.toml.inc"
      ;
  std::vector<internal::Tool> tools;
  Setting::parse(text, "tools.toml").read_members({{"tools", [&](const Setting& table) {
                                                      read_tools(table, tools);
                                                    }}});
  return tools;
}

}  // namespace preheat::daemon
