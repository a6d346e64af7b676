/// The benchmarks' command line, which is the same in `preheat bench` and preheat-bench.
#pragma once

#include <algorithm>
#include <functional>
#include <vector>

#include "common/command_line.h"
#include "common/error.h"
#include "common/messages.h"
#include "preheat/v1/bench.pb.h"

namespace preheat {

/// A subcommand for each benchmark. The chosen one fills `request`, validates it and calls `run`.
[[nodiscard]] std::vector<Command> benchmark_commands(v1::BenchRequest& request,
                                                      const std::function<int()>& run);

// Options that several benchmarks take.

/// Takes the name of one of `values`.
template <typename Enum>
[[nodiscard]] Command::Option enum_option(std::string name, std::string help,
                                          const std::vector<Enum>& values,
                                          const std::function<void(Enum)>& set) {
  std::vector<std::string> names;
  names.reserve(values.size());
  for (const Enum value : values) names.push_back(name_of(value));
  return {std::move(name), join(names, "|"), std::move(help), [=](std::string_view text) {
            const auto found = std::ranges::find(names, lower_case(trim(text)));
            if (found == names.end()) {
              fail(Fault::bad_input, "\"{}\" is not one of {}", text, join(names, ", "));
            }
            set(values[found - names.begin()]);
          }};
}

[[nodiscard]] Command::Option samples_option(v1::BenchRequest& request, std::string help);
[[nodiscard]] Command::Option memory_limit_option(v1::BenchRequest& request);

/// Appends --precision, --backend, --samples and --threads.
[[nodiscard]] std::vector<Command::Option> with_device_options(
    v1::BenchRequest& request, std::vector<Command::Option> options);
/// Appends --scaling, --memory-limit and --fallback, and then the device options.
[[nodiscard]] std::vector<Command::Option> with_workload_options(
    v1::BenchRequest& request, std::vector<Command::Option> options);

}  // namespace preheat
