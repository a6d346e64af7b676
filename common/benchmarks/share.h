/// One node's part of a run that its daemon did not launch.
#pragma once

#include <optional>
#include <string>

#include "preheat/v1/bench.pb.h"

namespace preheat {

/// Its rate is that of its own work, whatever it waited for. A wrong answer is the share only of
/// the nodes that it is blamed on.
[[nodiscard]] std::optional<v1::BenchResult> share_of(const v1::BenchResult& result,
                                                      const std::string& host);

}  // namespace preheat
