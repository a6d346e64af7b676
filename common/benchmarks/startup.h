/// The start-up benchmark's command line, and its result in words.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "common/command_line.h"
#include "preheat/v1/bench.pb.h"

namespace preheat {

/// As in benchmark_commands.
[[nodiscard]] Command startup_command(v1::BenchRequest& request, const std::function<int()>& run);

/// The part of validate() that concerns this benchmark and its fields.
void validate_startup(const v1::BenchRequest& request);

/// "PTX with a cold cache".
[[nodiscard]] std::string_view describe_scenario(v1::StartupScenario::Kind kind);

/// What to change, from a result's scenarios.
[[nodiscard]] std::vector<std::string> advise_on_startup(const v1::BenchResult& result);

/// As summarize().
[[nodiscard]] std::string summarize_startup(const v1::BenchResult& result);

}  // namespace preheat
