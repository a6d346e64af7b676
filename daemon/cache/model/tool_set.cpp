#include "daemon/cache/model/tool_set.h"

#include "daemon/cache/model/layout.h"

namespace preheat::daemon::cache {

ToolSet::ToolSet(const google::protobuf::RepeatedPtrField<internal::Tool>& tools,
                 const internal::Platform& platform) {
  for (const auto& tool : tools) tools_.emplace(tool.name(), tool);
  set_platform(platform);
}

void ToolSet::set_platform(const internal::Platform& platform) {
  platform_ = platform;
  for (const auto& [name, tool] : tools_) {
    current_directories_[name] = tool_directory(platform, tool.row()) + "/";
  }
}

Location ToolSet::locate(std::string_view path) const {
  const auto start = path.find('/') + 1;
  const auto end = path.find('/', start);
  if (start == 0 || end == std::string_view::npos) return {};
  const auto directory = path.substr(start, end - start);
  const auto tool = tools_.find(directory.substr(0, directory.find('-')));
  if (tool == tools_.end()) return {};
  return {&tool->second, path.substr(end + 1)};
}

Membership ToolSet::membership(std::string_view path) const {
  const auto [tool, inside] = locate(path);
  const auto role = tool == nullptr ? FileRole() : tool->role_of(inside);
  if (role.key_length == 0) return {path, role};
  return {path.substr(0, path.size() - inside.size() + role.key_length), role};
}

bool ToolSet::is_current(std::string_view path) const {
  const auto* tool = locate(path).tool;
  return tool != nullptr && path.starts_with(current_directories_.at(tool->name()));
}

}  // namespace preheat::daemon::cache
