/// Turns surveyed files into verdicts, for some kinds of GPU.
#pragma once

#include <span>

#include "client/binaries/fit.h"
#include "client/binaries/survey.h"
#include "common/error.h"

namespace preheat::client {

/// Without a target, images are still listed.
[[nodiscard]] v1::Inspection inspect(std::span<const SurveyedFile> files,
                                     std::span<const Target> targets,
                                     std::uint64_t cache_limit_bytes);

/// An unreadable file outweighs a finding, and that a named file without a verdict.
[[nodiscard]] ExitStatus exit_status_of(const v1::Inspection& inspection);

}  // namespace preheat::client
