/// How much of the host this process may use, according to the kernel and its control groups.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

namespace preheat::kernels::backend {

// `root` is the directory that holds proc/ and sys/.

/// What can be allocated without swapping and without meeting a control group's limit.
[[nodiscard]] std::uint64_t available_host_bytes(const std::filesystem::path& root = "/");

/// How many threads the CPU quota keeps running, at least 1. Nothing when there is no quota.
[[nodiscard]] std::optional<int> cpu_quota(const std::filesystem::path& root = "/");

}  // namespace preheat::kernels::backend
