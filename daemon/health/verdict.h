/// Combines findings into the node's verdict. These are pure functions.
#pragma once

#include <vector>

#include "preheat/v1/health.pb.h"

namespace preheat::daemon::health {

/// Adds a source's findings, so that each device, link or port still has only one. Of two, the more
/// severe stays, and the other's reason becomes one of its causes. It has one fault for each cause.
/// A finding without an outcome is a remark, which only adds causes to another.
void merge_findings(std::vector<v1::Finding>& findings, std::vector<v1::Finding> more);

/// The verdict is a pass only if there are findings and all of them are passes.
[[nodiscard]] v1::Verdict verdict_of(std::vector<v1::Finding> findings);

}  // namespace preheat::daemon::health
