#include "daemon/cache/agent/gpu_use.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include <fmt/core.h>

#include "common/process.h"
#include "common/text.h"

namespace preheat::daemon::cache {
namespace {

/// Reads the links and never follows them: one may lead to a dead network mount.
bool has_open(const fs::path& process, std::span<const std::string> files) {
  return std::ranges::any_of(names_in(process / "fd"), [&](const std::string& number) {
    std::error_code ignored;
    return std::ranges::count(files, fs::read_symlink(process / "fd" / number, ignored).string()) >
           0;
  });
}

}  // namespace

std::set<std::string> jobs_using(std::span<const std::string> device_files) {
  const auto assignment = fmt::format("{}=", job_variable);
  std::set<std::string> jobs;
  for (const pid_t pid : all_processes()) {
    const fs::path process = fmt::format("/proc/{}", pid);
    struct stat facts {};
    if (stat(process.c_str(), &facts) != 0 || facts.st_uid != geteuid()) continue;
    if (!has_open(process, device_files)) continue;
    const auto environment = try_read_file(process / "environ").value_or("");
    for (const auto variable : split(environment, std::string_view("\0", 1))) {
      if (variable.starts_with(assignment)) jobs.emplace(variable.substr(assignment.size()));
    }
  }
  return jobs;
}

}  // namespace preheat::daemon::cache
