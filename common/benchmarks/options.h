/// The benchmarks' command line, which `preheat bench` and preheat-bench share.
#pragma once

#include <functional>
#include <vector>

#include "common/command_line.h"
#include "preheat/v1/bench.pb.h"

namespace preheat {

/// A subcommand for each benchmark. The chosen one fills `request`, validates it and calls `run`.
[[nodiscard]] std::vector<Command> benchmark_commands(v1::BenchRequest& request,
                                                      const std::function<int()>& run);

}  // namespace preheat
