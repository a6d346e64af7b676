#include "client/doctor/storage.h"

#include <linux/magic.h>
#include <sys/statvfs.h>
#include <sys/vfs.h>

#include <algorithm>
#include <array>

#include "client/doctor/slurm.h"
#include "common/error.h"
#include "common/messages.h"
#include "common/run_directory.h"
#include "common/slurm/private_directories.h"
#include "common/slurm/run_files.h"

namespace preheat::client::doctor {
namespace {

constexpr Topic storage_topic{"storage"};

/// For a directory that does not exist yet, looks at its nearest existing parent.
std::optional<Volume> look_at(const fs::path& directory) {
  // NFS, FUSE, SMB, Ceph, Lustre, GPFS and BeeGFS, by statfs(2)'s numbers.
  constexpr std::array<std::uint32_t, 7> remote{NFS_SUPER_MAGIC, 0x65735546, 0xfe534d42, 0x00c36400,
                                                0x0bd00bd0,      0x47504653, 0x19830326};
  auto existing = fs::absolute(directory);
  struct statfs facts {};
  while (statfs(existing.c_str(), &facts) != 0) {
    if (!existing.has_relative_path()) return std::nullopt;
    existing = existing.parent_path();
  }
  const auto block = static_cast<std::uint64_t>(facts.f_frsize);
  Volume volume{directory, "", facts.f_blocks * block, facts.f_bavail * block};
  if (std::ranges::count(remote, static_cast<std::uint32_t>(facts.f_type)) > 0) {
    volume.problem = "not local: network storage or FUSE";
  } else if ((facts.f_flags & (ST_RDONLY | ST_NOEXEC)) != 0) {
    volume.problem = (facts.f_flags & ST_RDONLY) != 0 ? "read-only" : "mounted noexec";
  } else {
    // A sticky directory is acceptable, so a name inside it is checked.
    volume.problem = why_directory_is_unsafe(directory / "preheat-cache");
  }
  return volume;
}

std::string another_place() {
  return fmt::format("name a local disk in local_dir, and then: {}", restart_daemon);
}

Finding judge_placement(const v1::CachePlacement& cache, bool path_leads_there) {
  if (!cache.unmanaged_reason().empty()) {
    return storage_topic.fault(
        "jobs get no caches: " + cache.unmanaged_reason(),
        cache.directory().empty()
            ? "preheat status shows each candidate; " + another_place()
            : fmt::format("make room on the disk of {}, or lower reserve under [cache]",
                          cache.directory()));
  }
  if (!path_leads_there) {
    return storage_topic.fault(
        fmt::format("the daemon has the caches in {}, and {} does not lead there from here",
                    cache.directory(), cache.path()),
        fmt::format("if it has a mount or a /tmp of its own, {}", another_place()));
  }
  const auto chosen = std::ranges::find_if(cache.candidates(), &v1::StorageCandidate::chosen);
  if (chosen == cache.candidates().end())
    return storage_topic.ok("caches are in " + cache.directory());
  return storage_topic.ok(fmt::format("caches are in {} ({}, {}), and may take {}",
                                      cache.directory(), preheat::name_of(chosen->kind()),
                                      chosen->file_system(), format_bytes(cache.limit().bytes())));
}

/// From Slurm's own files, so that it is found before any hook has run.
std::optional<Finding> find_hidden_caches(const NodeFacts& known, const fs::path& directory) {
  if (known.slurm().file().empty() || !is_compute_node(known)) return std::nullopt;
  const fs::path run_dir = known.daemon().run_dir();
  const auto setup = read_slurm_setup(run_dir);
  internal::PrivateDirectories hidden;
  try {
    const auto node = setup ? setup->node_name() : short_host_name();
    hidden = read_private_directories(known.slurm().file(), node, read_slurm_files);
  } catch (const Error&) {
    return std::nullopt;  // slurmd does not start without the plugin's file.
  }
  std::error_code error;
  for (const auto& path : {run_dir, directory, fs::weakly_canonical(directory, error)}) {
    const auto reason = why_hidden_from_jobs(hidden, path);
    if (reason.empty()) continue;
    return storage_topic.fault(
        fmt::format("Slurm's jobs cannot reach {}, and so run unmanaged: {}", path.string(),
                    reason),
        path == run_dir ? "take it out of the plugin's directories, or choose another run_dir"
        : known.config().local_dir().empty()
            ? "none is needed: after a hook's next run, preheatd moves the caches when no job uses "
              "them"
            : fmt::format("name a directory outside it in local_dir, and then: {}",
                          restart_daemon));
  }
  return std::nullopt;
}

}  // namespace

Finding judge_storage(const NodeFacts& known, const std::optional<Volume>& volume) {
  if (known.daemon().has_status()) {
    return judge_placement(known.daemon().status().cache(), volume.has_value());
  }
  if (is_only_a_client(known)) return storage_topic.skipped("no jobs run here");
  if (!volume) return storage_topic.skipped("the daemon chooses it when it starts");
  if (!volume->problem.empty()) {
    return storage_topic.fault(fmt::format("cannot use {}: {}", volume->directory, volume->problem),
                               another_place());
  }
  const auto reserve = known.config().has_reserve_bytes()
                           ? known.config().reserve_bytes()
                           : std::min(5 * gibibyte, volume->capacity_bytes / 10);
  const auto room =
      fmt::format("{} has {} free", volume->directory, format_bytes(volume->free_bytes));
  if (volume->free_bytes >= reserve) return storage_topic.ok(room);
  return storage_topic.fault(
      fmt::format("{}, less than the reserve of {}", room, format_bytes(reserve)),
      "make room there, or lower reserve under [cache]");
}

Findings diagnose_storage(NodeFacts& known) {
  const auto& daemon = known.daemon();
  std::error_code error;
  fs::path directory;
  if (daemon.has_status()) {
    const auto& cache = daemon.status().cache();
    if (fs::equivalent(cache.path(), cache.directory(), error)) directory = cache.directory();
  } else if (!known.config().local_dir().empty()) {
    directory = known.config().local_dir();
  } else if (!daemon.run_dir().empty() && daemon.problem().empty()) {
    directory = fs::read_symlink(fs::path(daemon.run_dir()) / "cache", error).parent_path();
  }
  if (auto hidden = find_hidden_caches(known, directory)) return {std::move(*hidden)};
  const bool looks = !directory.empty() && !is_only_a_client(known);
  return {judge_storage(known, looks ? look_at(directory) : std::nullopt)};
}

}  // namespace preheat::client::doctor
