#include "daemon/cache/agent/job_directories.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/cuda_cache.h"
#include "common/digest.h"
#include "common/error.h"
#include "common/text.h"
#include "daemon/cache/agent/tree_watcher.h"
#include "daemon/cache/model/layout.h"

namespace preheat::daemon::cache {
namespace {

/// Like `mkdir -p`, but it unlocks the directories on the way and replaces what is none.
void make_directories(fs::path directory, const fs::path& below) {
  for (const auto& name : below) {
    directory /= name;
    struct stat facts {};
    const bool exists = lstat(directory.c_str(), &facts) == 0;
    if (exists && S_ISDIR(facts.st_mode)) {
      if ((facts.st_mode & S_IRWXU) != S_IRWXU) chmod(directory.c_str(), facts.st_mode | S_IRWXU);
      continue;
    }
    if ((exists && unlink(directory.c_str()) != 0) ||
        (mkdir(directory.c_str(), 0700) != 0 && errno != EEXIST)) {
      fail_errno("cannot make {}", directory.string());
    }
  }
}

}  // namespace

fs::path private_directory(const fs::path& user_directory) { return user_directory / ".preheat"; }

void make_private_directory(const fs::path& user_directory) {
  try {
    make_directories(user_directory, private_directory("") / "trash");
  } catch (const Error&) {
    // Eviction needs none, and makes room for it.
  }
}

bool move_to_trash(const fs::path& user_directory, const std::string& path) {
  const auto moved = private_directory(user_directory) / "trash" / random_name();
  return rename((user_directory / path).c_str(), moved.c_str()) == 0;
}

std::map<std::string, std::string> make_job_directories(const internal::AgentSetup& setup,
                                                        const internal::Platform& platform,
                                                        const std::string& job_id) {
  const fs::path root = setup.directory();
  const auto own = job_directory(platform.name(), job_id);
  make_directories(root, platform.name());
  move_to_trash(root, own);  // From an earlier run, whose ranks may have been others.
  make_directories(root, own);
  std::map<std::string, std::string> problems;
  const auto parent = root / platform.name();
  for (const auto& tool : setup.tools()) {
    try {
      const auto name = fs::path(tool_directory(platform, tool)).filename();
      for (const auto& [variable, subdirectory] : tool.directories()) {
        make_directories(parent, subdirectory.empty() ? name : name / subdirectory);
      }
    } catch (const Error& error) {
      problems[tool.name()] = printable(error.what());
    }
  }
  ensure_indexes(setup, platform);
  return problems;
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

void remove_stale_job_links(const fs::path& user_directory, const std::string& platform) {
  for (const auto& name : names_in(user_directory / platform)) {
    const auto path = user_directory / platform / name;
    if (name.starts_with("job-") && access(path.c_str(), F_OK) != 0 && errno == ENOENT) {
      unlink(path.c_str());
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
