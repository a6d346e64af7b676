/// Walks Python's pickles, of protocols 2 to 5, without loading them.
#pragma once

#include <cstdint>
#include <functional>

#include "daemon/cache/model/file_content.h"

namespace preheat::daemon::cache {

struct PickleStep {
  char opcode = 0;
  std::uint64_t offset = 0;
  /// Of the opcode and its argument.
  std::uint64_t length = 0;
};

/// Visits one pickle or several in a row. False unless the content is just that, to the end.
bool walk_pickles(const FileContent& content, const std::function<void(const PickleStep&)>& visit);

}  // namespace preheat::daemon::cache
