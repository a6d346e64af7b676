/// Slurm's hooks. Whatever goes wrong with preheat, each ends in time and gives the exit status 0.
#pragma once

namespace preheat::client {

/// Prints "drained" and gives 1 only when the node is out of service for a confirmed fault.
[[nodiscard]] int run_prolog() noexcept;
[[nodiscard]] int run_epilog() noexcept;
[[nodiscard]] int run_health_check() noexcept;

}  // namespace preheat::client
