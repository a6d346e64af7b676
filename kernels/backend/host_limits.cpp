#include "kernels/backend/host_limits.h"

#include <algorithm>

#include "common/error.h"
#include "common/file.h"
#include "common/text.h"
#include "common/units.h"

namespace preheat::kernels::backend {
namespace {

/// Nothing for "max" and "-1", which mean that there is no limit.
std::optional<std::uint64_t> number_in(const fs::path& file, std::size_t position = 0) {
  const auto text = try_read_file(file).value_or("");
  const auto words = split(text, " \n");
  return position < words.size() ? parse_number<std::uint64_t>(words[position]) : std::nullopt;
}

std::optional<std::uint64_t> number_after(const fs::path& file, std::string_view key) {
  const auto text = try_read_file(file).value_or("");
  const auto words = split(text, " \n");
  const auto found = std::ranges::find(words, key);
  return words.end() - found < 2 ? std::nullopt : parse_number<std::uint64_t>(found[1]);
}

/// This process's groups and all above them, since a limit at any level applies. Some may not
/// exist: a container can see its own group at the top.
std::vector<fs::path> control_groups(const fs::path& root, std::string_view controller) {
  std::vector<fs::path> groups;
  const auto membership = try_read_file(root / "proc/self/cgroup").value_or("");
  for (auto line : split(membership, "\n")) {
    line.remove_prefix(line.find(':') + 1);
    const auto controllers = line.substr(0, line.find(':'));
    const bool is_version_2 = controllers.empty();
    if (!is_version_2 && std::ranges::count(split(controllers, ","), controller) == 0) continue;
    groups.push_back(root / "sys/fs/cgroup" / (is_version_2 ? "" : controller));
    for (const auto name : split(line.substr(line.find(':') + 1), "/")) {
      groups.push_back(groups.back() / name);
    }
  }
  return groups;
}

struct MemoryFiles {
  const char* limit;
  const char* usage;
  std::string_view statistic_prefix;
};

std::optional<std::uint64_t> room_in(const fs::path& group, const MemoryFiles& files) {
  const auto limit = number_in(group / files.limit);
  if (!limit) return std::nullopt;
  auto used = number_in(group / files.usage).value_or(0);
  // The page cache counts as usage, but can be reclaimed.
  for (const char* cache : {"active_file", "inactive_file"}) {
    const auto key = fmt::format("{}{}", files.statistic_prefix, cache);
    used -= std::min(used, number_after(group / "memory.stat", key).value_or(0));
  }
  return *limit - std::min(*limit, used);
}

}  // namespace

std::uint64_t available_host_bytes(const fs::path& root) {
  const auto kibibytes = number_after(root / "proc/meminfo", "MemAvailable:");
  if (!kibibytes) fail(Fault::unavailable, "/proc/meminfo does not say how much memory is free");
  auto bytes = *kibibytes * kibibyte;
  for (const auto& group : control_groups(root, "memory")) {
    for (const auto& files : {MemoryFiles{"memory.max", "memory.current", ""},
                              {"memory.limit_in_bytes", "memory.usage_in_bytes", "total_"}}) {
      bytes = std::min(bytes, room_in(group, files).value_or(bytes));
    }
  }
  return bytes;
}

std::optional<int> cpu_quota(const fs::path& root) {
  std::optional<int> threads;
  const auto limit_to = [&](auto quota, auto period) {
    if (!quota || period.value_or(0) == 0) return;
    const auto allowed = static_cast<int>(std::clamp<std::uint64_t>(*quota / *period, 1, 1 << 20));
    threads = std::min(allowed, threads.value_or(allowed));
  };
  for (const auto& group : control_groups(root, "cpu")) {
    limit_to(number_in(group / "cpu.max"), number_in(group / "cpu.max", 1));
    limit_to(number_in(group / "cpu.cfs_quota_us"), number_in(group / "cpu.cfs_period_us"));
  }
  return threads;
}

}  // namespace preheat::kernels::backend
