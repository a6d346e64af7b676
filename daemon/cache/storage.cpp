#include "daemon/cache/storage.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "common/run_directory.h"
#include "common/slurm/private_directories.h"
#include "common/slurm/run_files.h"
#include "common/text.h"
#include "daemon/base/children.h"
#include "daemon/base/free_space.h"
#include "daemon/base/log.h"
#include "daemon/state/directory_lock.h"

namespace preheat::daemon::cache {
namespace {

constexpr const char* previous_choice = "cache_storage";

/// Atomically, since running jobs follow the link.
void point_link_at(const fs::path& link, const fs::path& target) {
  std::error_code error;
  if (fs::read_symlink(link, error) == target) return;
  const auto draft = link.string() + ".new";
  fs::remove(draft, error);
  if (symlink(target.c_str(), draft.c_str()) != 0 || rename(draft.c_str(), link.c_str()) != 0) {
    fail_errno("cannot link {} to {}", link.string(), target.string());
  }
}

/// Running jobs would lose their files if the link led elsewhere.
CacheConfig without_a_move(const Config& config, const fs::path& in_use) {
  auto cache = config.cache;
  const auto wanted =
      (cache.local_dir.empty() ? in_use.parent_path() : cache.local_dir) / cache.name;
  if (in_use.empty() || wanted == in_use) return cache;
  log_warning("the caches stay in {} while jobs run; reload preheatd when none does, to use {}",
              in_use.string(), wanted.string());
  cache.local_dir = in_use.parent_path();
  cache.name = in_use.filename();
  return cache;
}

}  // namespace

Storage::Storage(const Config& config, State& state, const JobTable& jobs)
    : config_(config), state_(state), jobs_(jobs) {}

fs::path Storage::root_in_use() const {
  // The files tell of Slurm's jobs even when the database was lost.
  const auto directory = jobs_directory(config_.run_dir);
  const auto has_caches = [&](const std::string& name) {
    v1::JobEnvironment environment;
    return name.ends_with(".offer") &&
           environment.ParseFromString(try_read_file(directory / name).value_or("")) &&
           !environment.user_directory().empty();
  };
  if (jobs_.cache_users().empty() && std::ranges::none_of(names_in(directory), has_caches))
    return {};
  std::error_code no_link;
  return fs::read_symlink(config_.run_dir / "cache", no_link);
}

void Storage::place() {
  if (is_placed()) return;
  placing_pause_ = std::min<std::chrono::seconds>(2 * placing_pause_, 5min);
  const auto in_use = root_in_use();
  auto cache = without_a_move(config_, in_use);
  const auto previous =
      in_use.empty() ? fs::path(state_.value(previous_choice)) : in_use.parent_path();
  const PlacementInputs inputs{
      .mounts = parse_mount_table(read_file("/proc/self/mountinfo")),
      .kind_of = [&](const Mount& mount) { return classify(mount, config_.sysfs); },
      .probe =
          [&](const fs::path& directory) {
            internal::ProbeRequest request;
            request.mutable_storage()->set_directory(directory);
            request.mutable_storage()->set_create(directory == cache.local_dir);
            request.mutable_storage()->set_cache_name(cache.name);
            request.mutable_storage()->set_measure(directory != previous &&
                                                   directory != cache.local_dir);
            return probe(request, 3s).storage();
          },
      .as_root = geteuid() == 0,
      .previous = previous,
      .previous_in_use = !in_use.empty(),
      .hidden = private_directories()};
  Placement placement{.candidates = choose_storage(inputs, cache)};
  next_placing_ = after(placing_pause_);
  if (!placement.candidates.empty() && placement.candidates.front().chosen()) {
    auto& chosen = placement.candidates.front();
    placement.root = fs::path(chosen.directory()) / cache.name;
    if (chosen.directory() != cache.local_dir) cache.local_dir.clear();
    placement.limits = limits_for(chosen.kind(), chosen.capacity_bytes(), cache);
    try {
      if (!in_use.empty() && placement.root != in_use) {
        fail(Fault::unavailable, "running jobs use {}, so the caches cannot move here yet",
             in_use.string());
      }
      make_root(placement);
      std::error_code error;
      placement.real_root = fs::canonical(placement.root, error);
    } catch (const DirectoryTaken&) {
      throw;
    } catch (const Error& error) {
      chosen.set_chosen(false);
      chosen.set_suitable(false);
      chosen.set_reason(printable(error.what()));
      *placement_.lock() = {.candidates = std::move(placement.candidates)};
      return;
    }
    log_info("caches are in {}: {}", placement.root.string(), chosen.reason());
    if (!inputs.previous.empty() && inputs.previous != chosen.directory()) {
      log_warning("the caches have moved; {} can be deleted",
                  (inputs.previous / cache.name).string());
    }
    state_.save_value(previous_choice, chosen.directory());
  }
  *placement_.lock() = std::move(placement);
}

internal::PrivateDirectories Storage::private_directories() const {
  const auto setup = read_slurm_setup(config_.run_dir);
  return setup ? setup->private_directories() : internal::PrivateDirectories();
}

std::string Storage::why_hidden(const internal::PrivateDirectories& directories) const {
  const auto placement = placement_.lock();
  auto reason = why_hidden_from_jobs(directories, placement->root);
  return reason.empty() ? why_hidden_from_jobs(directories, placement->real_root) : reason;
}

void Storage::leave_hidden_storage() {
  if (!config_.cache.local_dir.empty()) return;
  const auto reason = why_hidden(private_directories());
  // A job that is admitted after this look gets no directory, or makes place() stay.
  if (reason.empty() || !root_in_use().empty()) return;
  log_info("the caches need another place: {}", reason);
  *placement_.lock() = {};
  placing_pause_ = 1s;
  next_placing_ = Deadline::min();
}

void Storage::make_root(Placement& placement) const {
  if (!is_held(placement.lock)) {
    make_own_directory(placement.root, config_.serves_everyone ? 0755 : 0700);
    placement.lock = lock_directory(placement.root, "cache");
  }
  point_link_at(config_.run_dir / "cache", placement.root);
}

/// Once the caches' directory is deleted from a place such as /var/tmp, any user can make one of
/// that name, and the link would lead running jobs to that user's code.
void Storage::guard_link() {
  const auto placement = placement_.lock();
  if (is_held(placement->lock)) return;
  try {
    if (!placement->root.empty()) return make_root(*placement);
  } catch (const Error&) {
    // The next job is told why.
  }
  const auto link = config_.run_dir / "cache";
  std::error_code error;
  const auto target = fs::read_symlink(link, error);
  const auto problem = error ? "" : why_directory_is_unsafe(target);
  if (!problem.empty() && fs::remove(link, error)) {
    log_warning("{} is removed, since {}", link.string(), problem);
  }
}

void Storage::maintain() {
  leave_hidden_storage();
  if (Clock::now() >= next_placing_) place();
  guard_link();
  const auto reason = unmanaged_reason();
  if (std::exchange(had_room_, reason.empty()) != reason.empty()) {
    reason.empty() ? log_info("jobs get caches again")
                   : log_warning("jobs get no caches: {}", reason);
  }
  const auto problem = run_directory_problem();
  if (std::exchange(run_directory_had_room_, !problem) != !problem) {
    problem ? log_warning("{}", *problem) : log_info("the run directory has room again");
  }
}

std::optional<std::string> Storage::run_directory_problem() const {
  if (!is_full(config_.run_dir)) return std::nullopt;
  return fmt::format("the file system of {} is full, so Slurm's jobs start without preheat",
                     config_.run_dir.string());
}

fs::path Storage::path_for_jobs(uid_t uid) const {
  return config_.run_dir / "cache" / std::to_string(uid);
}

Storage::UserDirectory Storage::make_user_directory(uid_t uid) {
  const auto placement = placement_.lock();
  if (placement->root.empty()) throw Unmanaged("no_storage", "no local storage is suitable");
  try {
    make_root(*placement);
    const auto path = placement->root / std::to_string(uid);
    struct stat facts {};
    if ((mkdir(path.c_str(), 0700) != 0 && errno != EEXIST) || lstat(path.c_str(), &facts) != 0) {
      fail_errno("cannot make {}", path.string());
    }
    // Still ours when it is new, or when a kill came between these two steps.
    if (facts.st_uid == geteuid() && uid != geteuid()) {
      if (lchown(path.c_str(), uid, -1) != 0) fail_errno("cannot give {} away", path.string());
    } else if (facts.st_uid != uid) {
      fail(Fault::unavailable, "{} belongs to uid {}", path.string(), facts.st_uid);
    }
    // Its owner may have opened it to others, who could then plant code.
    if (S_ISDIR(facts.st_mode) && (facts.st_mode & 07777) != 0700) chmod(path.c_str(), 0700);
    return {path, facts.st_ino};
  } catch (const std::exception& error) {
    throw Unmanaged("no_storage", error.what());
  }
}

std::vector<uid_t> Storage::users() const {
  std::vector<uid_t> uids;
  const fs::path root = placement_.lock()->root;
  for (const auto& name : names_in(root)) {
    if (const auto uid = parse_number<uid_t>(name)) uids.push_back(*uid);
  }
  return uids;
}

std::optional<v1::Footprint> Storage::free_space() const {
  const fs::path root = placement_.lock()->root;
  const auto space = root.empty() ? std::nullopt : space_at(root.parent_path());
  return space ? std::optional(space->free) : std::nullopt;
}

std::uint64_t Storage::reserve_bytes() const { return placement_.lock()->limits.reserve_bytes; }

void Storage::require_room() const {
  if (const auto placement = placement_.lock(); placement->root.empty()) {
    const auto& candidates = placement->candidates;
    throw Unmanaged("no_storage", candidates.size() == 1
                                      ? fmt::format("cannot use {}: {}", candidates[0].directory(),
                                                    candidates[0].reason())
                                      : "no local storage is suitable; see preheat status");
  }
  const auto reserve = reserve_bytes();
  const auto free = free_space();
  if (free && free->bytes() < reserve) {
    throw Unmanaged("disk_full",
                    fmt::format("the local storage has {} free, less than the reserve of {}",
                                format_bytes(free->bytes()), format_bytes(reserve)));
  }
  if (free && free->inodes() < reserve_inodes) {
    throw Unmanaged("disk_full", "the local storage is nearly out of inodes");
  }
}

void Storage::require_visible() const {
  const auto directories = private_directories();
  auto reason = why_hidden_from_jobs(directories, config_.run_dir);
  if (reason.empty()) reason = why_hidden(directories);
  if (!reason.empty()) throw Unmanaged("unreachable", "the caches are hidden: " + reason);
}

std::string Storage::unmanaged_reason() const {
  try {
    require_room();
    require_visible();
    return "";
  } catch (const Unmanaged& unmanaged) {
    return printable(unmanaged.what());
  }
}

v1::Footprint Storage::limit(const v1::Footprint& used) const {
  const auto limits = placement_.lock()->limits;
  v1::Footprint limit;
  limit.set_bytes(limits.max_bytes);
  limit.set_inodes(config_.cache.max_files);
  if (const auto free = free_space()) {
    const auto room = [](std::uint64_t available, std::uint64_t reserve) {
      return available - std::min(available, reserve);
    };
    limit.set_bytes(
        std::min(limit.bytes(), room(used.bytes() + free->bytes(), limits.reserve_bytes)));
    limit.set_inodes(
        std::min(limit.inodes(), room(used.inodes() + free->inodes(), reserve_inodes)));
  }
  return limit;
}

v1::CachePlacement Storage::describe() const {
  v1::CachePlacement described;
  described.set_unmanaged_reason(unmanaged_reason());
  const auto placement = placement_.lock();
  described.set_path(config_.run_dir / "cache");
  described.set_directory(placement->root);
  described.mutable_candidates()->Add(placement->candidates.begin(), placement->candidates.end());
  return described;
}

}  // namespace preheat::daemon::cache
