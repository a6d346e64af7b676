/// The start-up benchmark's scenarios in words, for the report and preheat-bench.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "preheat/v1/bench.pb.h"

namespace preheat {

/// "PTX, cold cache".
[[nodiscard]] std::string_view describe_scenario(v1::StartupScenario::Kind kind);

/// What to change, from a result's scenarios.
[[nodiscard]] std::vector<std::string> advise_on_startup(const v1::BenchResult& result);

}  // namespace preheat
