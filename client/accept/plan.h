/// The parts of an acceptance run, and the benchmark that each one asks for.
#pragma once

#include <array>
#include <span>
#include <string>
#include <vector>

#include "preheat/v1/acceptance.pb.h"
#include "preheat/v1/bench.pb.h"
#include "preheat/v1/health.pb.h"

namespace preheat::client {

using v1::Acceptance;

/// A node is accepted only with a rate from each.
inline constexpr std::array required_parts{Acceptance::DEEP_CHECK, Acceptance::REDUCE,
                                           Acceptance::STENCIL, Acceptance::LINKS,
                                           Acceptance::ALLREDUCE};

/// Whether it runs on a node by itself, through the daemon.
[[nodiscard]] constexpr bool is_burn_in(int part) { return part < Acceptance::LINKS; }

/// The required parts from this one on; or this one alone, if it comes after them.
[[nodiscard]] std::vector<Acceptance::Part> parts_from(Acceptance::Part first);

/// "the deep check", "the all-reduce".
[[nodiscard]] std::string describe_part(int part);
/// "reduce, stencil and the links", or "all parts".
[[nodiscard]] std::string describe_parts(const Acceptance::Gap& gap);

/// The size of each device's array in the benchmarks: 1 GiB, or a power of two that fits four times
/// in the memory that this deep check verified.
[[nodiscard]] std::uint64_t array_bytes_for(const v1::Verdict& deep_check);

/// For any part but the deep check. `on_host` keeps the all-reduce's vectors in the host's memory.
[[nodiscard]] v1::BenchRequest request_for(Acceptance::Part part, std::uint64_t array_bytes,
                                           bool on_host = false);

}  // namespace preheat::client
