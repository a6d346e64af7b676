/// Judges scanned files for the target GPU architectures.
#pragma once

#include <span>

#include "client/binaries/fit.h"
#include "client/binaries/scan.h"
#include "common/error.h"

namespace preheat::client {

/// Without a target, images are still listed.
[[nodiscard]] v1::Inspection inspect(std::span<const ScannedFile> files,
                                     std::span<const Target> targets,
                                     std::uint64_t cache_limit_bytes);

/// In order of precedence: an unreadable file, a finding, a named file with an unknown verdict.
[[nodiscard]] ExitStatus exit_status_of(const v1::Inspection& inspection);

}  // namespace preheat::client
