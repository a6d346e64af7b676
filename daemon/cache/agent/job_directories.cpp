#include "daemon/cache/agent/job_directories.h"

#include <fcntl.h>

#include "common/cuda_cache.h"
#include "daemon/cache/agent/tree_watcher.h"
#include "daemon/cache/model/layout.h"

namespace preheat::daemon::cache {

void make_job_directories(const internal::AgentSetup& setup, const internal::Platform& platform,
                          const std::string& job_id) {
  const fs::path root = setup.directory();
  fs::create_directories(root / job_directory(platform.name(), job_id));
  for (const auto& tool : setup.tools()) {
    for (const auto& [variable, subdirectory] : tool.directories()) {
      fs::create_directories(root / tool_directory(platform, tool) / subdirectory);
    }
  }
  ensure_indexes(setup, platform);
}

void ensure_indexes(const internal::AgentSetup& setup, const internal::Platform& platform) {
  for (const auto& tool : setup.tools()) {
    switch (tool.index()) {
      case internal::Tool::CUDA_DRIVER:
        if (platform.driver().empty()) break;
        ensure_cuda_index(fs::path(setup.directory()) / tool_directory(platform, tool));
        break;
      case internal::Tool::INDEX_UNSPECIFIED:
      case internal::Tool_Index_Tool_Index_INT_MIN_SENTINEL_DO_NOT_USE_:
      case internal::Tool_Index_Tool_Index_INT_MAX_SENTINEL_DO_NOT_USE_: break;
    }
  }
}

std::string read_notes(const fs::path& file) {
  // The job can put anything there, a pipe included.
  const Descriptor notes(open(file.c_str(), O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC));
  if (!notes || !stamp_of(notes.get())) return "";
  std::string text(64 * kibibyte, '\0');
  text.resize(read_up_to(notes.get(), text.data(), text.size(), file));
  return text;
}

}  // namespace preheat::daemon::cache
