/// Names a job of `preheat run`, for lists of jobs.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "common/file.h"

namespace preheat::client {

/// The first script among the command's words, or else its program.
[[nodiscard]] inline std::string job_name_of(const std::vector<std::string>& command) {
  const auto script = std::ranges::find_if(command, [](const std::string& word) {
    return word.find_first_of(" =") == std::string::npos &&
           (word.ends_with(".py") || word.ends_with(".sh") || word.ends_with(".jl"));
  });
  return fs::path(script == command.end() ? command.front() : *script).filename();
}

}  // namespace preheat::client
