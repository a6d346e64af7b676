/// Finds the Python sources in a directory, and tells which lack bytecode. It runs no interpreter.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "common/file.h"
#include "preheat/v1/inspect.pb.h"

namespace preheat::client {

struct PythonSource {
  fs::path path;
  std::uint64_t bytes = 0;
  /// Its __pycache__ has a file that Python would load.
  bool has_bytecode = false;
  /// It lies in a `test` or `tests` directory of its package.
  bool is_test = false;
};

/// In an environment only `lib/python*` is searched. `cache_tag` is the interpreter's, such as
/// cpython-312. Without it the directories' names tell, or else any version's bytecode counts.
[[nodiscard]] std::vector<PythonSource> find_python_sources(const fs::path& directory,
                                                            const std::string& cache_tag = "");

/// "cpython-312" for a path in or below lib/python3.12. Empty when the path does not tell.
[[nodiscard]] std::string cache_tag_in(const fs::path& path);

[[nodiscard]] v1::Bytecode count_bytecode(const fs::path& directory,
                                          std::span<const PythonSource> sources);

}  // namespace preheat::client
