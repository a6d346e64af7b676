/// What allreduce and links have in common: a range of sizes, a library, and a deadline.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

#include "common/command_line.h"
#include "common/table.h"
#include "preheat/v1/bench.pb.h"

namespace preheat {

[[nodiscard]] Command::Option sizes_option(v1::BenchRequest& request, std::string help);
[[nodiscard]] Command::Option library_option(v1::BenchRequest& request);
[[nodiscard]] Command::Option timeout_option(v1::BenchRequest& request);

/// Throws Fault::bad_input unless those fields make sense. Sizes are multiples of `unit_bytes`.
void validate_sweep(const v1::BenchRequest& request, std::uint64_t unit_bytes,
                    std::uint64_t max_bytes);
/// The request without them.
[[nodiscard]] v1::BenchRequest without_sweep(v1::BenchRequest request);

/// The smallest first. None when the request has no range.
[[nodiscard]] std::vector<std::uint64_t> sizes_of(const v1::BenchRequest& request);
[[nodiscard]] std::chrono::seconds timeout_of(const v1::BenchRequest& request);

/// "8 B to 1.00 GiB". Empty when the request has no range.
[[nodiscard]] std::string describe_sizes(const v1::BenchRequest& request);
/// Rows for the library, its transport and its settings, as far as the result has them.
void add_communication(Table& table, const v1::BenchResult& result);

}  // namespace preheat
