/// Compiles the Python sources that lack bytecode: in place where the user may write, and else into
/// the user's `python` cache.
#pragma once

#include "client/binaries/warm/warm.h"

namespace preheat::client {

/// Throws Fault::bad_input, before compiling anything, for a directory without sources or without
/// an interpreter that runs. Reports later failures on stderr.
[[nodiscard]] v1::WarmReport warm_bytecode(std::span<const fs::path> directories, Slots& slots,
                                           const WarmOptions& options);

}  // namespace preheat::client
