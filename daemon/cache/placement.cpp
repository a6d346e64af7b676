#include "daemon/cache/placement.h"

#include <algorithm>

#include <fmt/core.h>

#include "common/slurm/private_directories.h"
#include "common/text.h"

namespace preheat::daemon::cache {
namespace {

using Candidate = v1::StorageCandidate;

std::string_view describe(StorageKind kind) {
  switch (kind) {
    case Candidate::NVME: return "NVMe";
    case Candidate::SSD: return "an SSD";
    case Candidate::DISK: return "a disk";
    case Candidate::MEMORY: return "memory";
    default: return "local storage of an unknown kind";
  }
}

/// Mounts that the system or other software owns, where nobody expects a cache to appear.
bool is_system_mount(const fs::path& point) {
  const auto trees = split(
      "/boot /dev /efi /etc /home /media /opt /proc /root /run /snap /srv "
      "/sys /usr /var",
      " ");
  return point == "/" ||
         std::ranges::any_of(trees, [&](auto tree) { return is_within(point, tree); });
}

/// Within one mount, earlier ones are preferred: /tmp is cleaned, and often hidden from jobs.
std::vector<fs::path> directories_to_try(const PlacementInputs& inputs) {
  std::vector<fs::path> directories;
  if (!inputs.previous.empty()) directories.push_back(inputs.previous);
  if (inputs.as_root) directories.emplace_back("/var/cache");
  directories.insert(directories.end(), {"/var/tmp", "/tmp", "/dev/shm"});
  for (const auto& mount : inputs.mounts) {
    const auto kind = inputs.kind_of(mount);
    if (kind == Candidate::KIND_UNSPECIFIED || kind == Candidate::MEMORY) continue;
    const bool listed_to_explain = kind == Candidate::NETWORK && mount.point == "/home";
    if (!is_system_mount(mount.point) || listed_to_explain) directories.push_back(mount.point);
  }
  return directories;
}

std::string why_mount_is_unsuitable(const Mount* mount, const PlacementInputs& inputs,
                                    Candidate& candidate) {
  if (mount == nullptr) return "on no known mount";
  candidate.set_mount_point(printable(mount->point.string()));
  candidate.set_file_system(printable(mount->file_system));
  candidate.set_kind(inputs.kind_of(*mount));
  if (candidate.kind() == Candidate::NETWORK) return "not local: network storage or FUSE";
  if (candidate.kind() == Candidate::KIND_UNSPECIFIED) return "not a file system for data";
  if (mount->read_only) return "read-only";
  if (mount->no_exec) return "mounted noexec, and caches hold shared libraries";
  return "";
}

std::string why_unsuitable(const fs::path& directory, const PlacementInputs& inputs,
                           const CacheConfig& config, Candidate& candidate) {
  auto reason = why_mount_is_unsuitable(mount_of(inputs.mounts, directory), inputs, candidate);
  if (!reason.empty()) return reason;
  internal::StorageProbe probe;
  try {
    probe = inputs.probe(directory);
  } catch (const std::exception& error) {
    return error.what();
  }
  // A symbolic link may have led to another mount.
  reason =
      why_mount_is_unsuitable(mount_of(inputs.mounts, probe.real_directory()), inputs, candidate);
  if (!reason.empty()) return reason;
  candidate.set_capacity_bytes(probe.capacity_bytes());
  candidate.set_free_bytes(probe.free().bytes());
  if (probe.has_write_bytes_per_second()) {
    candidate.set_write_bytes_per_second(probe.write_bytes_per_second());
  }
  if (!probe.problem().empty()) return printable(probe.problem());

  const bool stays =
      directory == config.local_dir || (directory == inputs.previous && inputs.previous_in_use);
  if (stays) return "";
  for (const auto& path : {directory, fs::path(probe.real_directory())}) {
    reason = why_hidden_from_jobs(inputs.hidden, path);
    if (!reason.empty()) return "hidden from jobs: " + reason;
  }
  const auto reserve = limits_for(candidate.kind(), probe.capacity_bytes(), config).reserve_bytes;
  if (probe.free().bytes() < reserve) {
    return fmt::format("nearly full: less than {} is free", format_bytes(reserve));
  }
  return probe.free().inodes() < reserve_inodes ? "nearly out of inodes" : "";
}

Candidate evaluate_candidate(const fs::path& directory, const PlacementInputs& inputs,
                             const CacheConfig& config) {
  Candidate candidate;
  candidate.set_directory(printable(directory.string()));
  candidate.set_reason(why_unsuitable(directory, inputs, config, candidate));
  candidate.set_suitable(candidate.reason().empty());
  return candidate;
}

/// One candidate for each mount: its first suitable directory, or else the first that was tried.
std::vector<Candidate> evaluate_candidates(const PlacementInputs& inputs,
                                           const CacheConfig& config) {
  std::vector<Candidate> candidates;
  const auto on_mount = [&](const std::string& point) {
    return std::ranges::find(candidates, point, &Candidate::mount_point);
  };
  for (const auto& directory : directories_to_try(inputs)) {
    const auto* mount = mount_of(inputs.mounts, directory);
    auto earlier = mount == nullptr ? candidates.end() : on_mount(mount->point);
    if (earlier != candidates.end() && earlier->suitable()) continue;
    auto candidate = evaluate_candidate(directory, inputs, config);
    earlier = on_mount(candidate.mount_point());
    if (earlier == candidates.end()) {
      candidates.push_back(std::move(candidate));
    } else if (candidate.suitable() && !earlier->suitable()) {
      *earlier = std::move(candidate);
    }
  }
  return candidates;
}

std::string why_it_lost(const Candidate& loser, const Candidate& winner, bool winner_was_kept) {
  if (loser.kind() == Candidate::MEMORY && winner.kind() != Candidate::MEMORY) {
    return "a last resort, since it takes the jobs' memory";
  }
  if (winner_was_kept) return fmt::format("{} holds the caches already", winner.directory());
  if (loser.kind() != winner.kind()) {
    return fmt::format("{} ranks below {}", describe(loser.kind()), describe(winner.kind()));
  }
  return fmt::format("slower than {}", winner.directory());
}

}  // namespace

std::vector<Candidate> choose_storage(const PlacementInputs& inputs, const CacheConfig& config) {
  if (!config.local_dir.empty()) {
    auto named = evaluate_candidate(config.local_dir, inputs, config);
    named.set_chosen(named.suitable());
    if (named.chosen()) named.set_reason("named by local_dir");
    if (named.chosen() || !config.local_dir_is_optional) return {named};
    auto without = config;
    without.local_dir.clear();
    auto others = choose_storage(inputs, without);
    named.set_reason("named by local_dir, but unsuitable: " + named.reason());
    others.push_back(std::move(named));
    return others;
  }
  auto candidates = evaluate_candidates(inputs, config);
  // Moving makes every cache cold, so it is only worthwhile for a move from memory to a disk.
  const auto is_kept = [&](const Candidate& candidate) {
    return candidate.suitable() && candidate.directory() == inputs.previous &&
           (candidate.kind() != Candidate::MEMORY || inputs.previous_in_use);
  };
  std::ranges::stable_sort(candidates, {}, [&](const Candidate& candidate) {
    return std::tuple(!candidate.suitable(), !is_kept(candidate), candidate.kind(),
                      candidate.directory() != inputs.previous,
                      -candidate.write_bytes_per_second());
  });
  if (candidates.empty() || !candidates.front().suitable()) return candidates;

  auto& winner = candidates.front();
  const bool kept = winner.directory() == inputs.previous;
  winner.set_chosen(true);
  winner.set_reason(
      winner.kind() == Candidate::MEMORY && !is_kept(winner)
          ? "no local disk is suitable, so memory is used, under a tight cap"
      : kept ? fmt::format("{}, chosen earlier and still suitable", describe(winner.kind()))
             : fmt::format("{}, the fastest suitable local storage", describe(winner.kind())));
  for (auto& candidate : candidates) {
    if (candidate.suitable() && !candidate.chosen()) {
      candidate.set_reason(why_it_lost(candidate, winner, kept));
    }
  }
  return candidates;
}

StorageLimits limits_for(StorageKind kind, std::uint64_t capacity_bytes,
                         const CacheConfig& config) {
  StorageLimits limits{
      .max_bytes = config.max_size.value_or(std::min(100 * gibibyte, capacity_bytes / 4)),
      .reserve_bytes = config.reserve.value_or(std::min(5 * gibibyte, capacity_bytes / 10))};
  // One configuration may serve nodes with and without disks. Naming the directory lifts the cap.
  if (kind == Candidate::MEMORY && (config.local_dir.empty() || !config.max_size)) {
    limits.max_bytes = std::min({limits.max_bytes, gibibyte, capacity_bytes / 4});
  }
  return limits;
}

}  // namespace preheat::daemon::cache
