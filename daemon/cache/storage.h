/// The local storage that holds the caches, and the stable path that leads to it.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "common/deadline.h"
#include "common/error.h"
#include "common/guarded.h"
#include "daemon/cache/placement.h"
#include "daemon/config/config.h"
#include "daemon/jobs/job_table.h"
#include "daemon/state/state.h"

namespace preheat::daemon::cache {

/// Why a job runs without managed caches.
class Unmanaged : public Error {
 public:
  /// `label` is one of a few fixed words, for the metrics.
  Unmanaged(const char* label, const std::string& reason)
      : Error(Fault::unavailable, reason), label_(label) {}
  [[nodiscard]] const char* label() const { return label_; }

 private:
  const char* label_;
};

/// The daemon goes no deeper than a user's own directory, which it makes but never opens.
class Storage {
 public:
  Storage(const Config& config, State& state, const JobTable& jobs);

  /// Chooses the storage, if none has been. Takes a moment for each candidate. While jobs use the
  /// link, it is the storage that the link leads to, or none.
  void place();
  /// Looks for storage while there is none or Slurm hides it, repairs the link to it, and logs when
  /// it or the run directory fills up or has room again. For one thread, about once a second.
  void maintain();
  /// Slurm's jobs get nothing while the run directory is full.
  [[nodiscard]] std::optional<std::string> run_directory_problem() const;
  [[nodiscard]] bool is_placed() const { return !placement_.lock()->root.empty(); }

  /// `<run dir>/cache/<uid>`.
  [[nodiscard]] fs::path path_for_jobs(uid_t uid) const;

  struct UserDirectory {
    fs::path path;
    /// Differs once somebody has emptied the storage.
    ino_t inode = 0;
  };
  /// Makes it, and whatever else is missing on the way. Throws Unmanaged.
  [[nodiscard]] UserDirectory make_user_directory(uid_t uid);
  /// The users that have a directory.
  [[nodiscard]] std::vector<uid_t> users() const;

  /// Throws Unmanaged when there is no storage, or less free space than the reserve.
  void require_room() const;
  /// Throws Unmanaged when Slurm hides the storage from its jobs.
  void require_visible() const;
  /// What those two would say. Empty when jobs get their caches.
  [[nodiscard]] std::string unmanaged_reason() const;
  /// What all caches together may hold. It shrinks when others fill the disk.
  [[nodiscard]] v1::Footprint limit(const v1::Footprint& used) const;

  /// The paths and the candidates.
  [[nodiscard]] v1::CachePlacement describe() const;
  [[nodiscard]] std::optional<v1::Footprint> free_space() const;
  [[nodiscard]] std::uint64_t reserve_bytes() const;

 private:
  struct Placement {
    std::vector<v1::StorageCandidate> candidates;
    fs::path root;
    /// Without symbolic links.
    fs::path real_root;
    StorageLimits limits;
    Descriptor lock;
  };

  /// Where the link leads, if a job follows it; else empty.
  [[nodiscard]] fs::path root_in_use() const;
  [[nodiscard]] internal::PrivateDirectories private_directories() const;
  /// Empty unless the storage is in one of them.
  [[nodiscard]] std::string why_hidden(const internal::PrivateDirectories& directories) const;
  /// Gives up storage that Slurm hides, unless the site has named it or a job uses it.
  void leave_hidden_storage();
  void make_root(Placement& placement) const;
  void guard_link();

  const Config& config_;
  State& state_;
  const JobTable& jobs_;
  Guarded<Placement> placement_;
  std::chrono::seconds placing_pause_{1};
  Deadline next_placing_;
  /// As maintain() last logged it.
  bool had_room_ = true;
  bool run_directory_had_room_ = true;
};

}  // namespace preheat::daemon::cache
