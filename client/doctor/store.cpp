#include "client/doctor/store.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include "client/doctor/untrusted_paths.h"
#include "client/rpc/connection.h"
#include "common/digest.h"
#include "common/store_template.h"
#include "common/text.h"
#include "common/users.h"

namespace preheat::client::doctor {
namespace {

constexpr Topic store_topic{"store"};

fs::path directory_of(const std::string& store, uid_t uid) {
  try {
    return expand_store_template(store, uid, find_user(uid));
  } catch (const Error& error) {
    throw Error(Fault::not_found, error.what());
  }
}

StoreDirectory look_at_store(const fs::path& path) {
  struct stat facts {};
  const int error = stat(path.c_str(), &facts) != 0 ? errno : S_ISDIR(facts.st_mode) ? 0 : ENOTDIR;
  return {.path = path, .error = error, .owner = facts.st_uid, .mode = facts.st_mode & 07777};
}

/// A full quota shows only when bytes are synced. The store removes a draft that we leave.
std::string try_writing(const fs::path& directory) {
  std::signal(SIGXFSZ, SIG_IGN);
  const auto draft = directory / ("draft." + random_name());
  const Descriptor file(open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  const std::string block(4096, 'p');
  const bool worked =
      file && write(file.get(), block.data(), block.size()) >= 0 && fsync(file.get()) == 0;
  auto write_error = worked ? "" : describe_errno(errno);
  if (file) unlink(draft.c_str());
  return write_error;
}

StoreDirectory try_own_directory(const fs::path& path) {
  auto directory = look_at_store(path);
  if (directory.error == 0 && directory.owner == geteuid())
    directory.write_error = try_writing(path);
  if (directory.error != ENOENT) return directory;
  auto above = path.parent_path();
  while (above.has_relative_path() && look_at_store(above).error == ENOENT)
    above = above.parent_path();
  if (access(above.c_str(), W_OK | X_OK) != 0) {
    directory.write_error = fmt::format("{}: {}", above.string(), describe_errno(errno));
  }
  return directory;
}

Finding look_as_root(const std::string& store) {
  const auto common = common_part_of(store);
  if (common.empty()) {
    return store_topic.skipped(store + " is each user's own, so run preheat doctor as a user");
  }
  const DroppedFileRights rights(common);
  auto directory = look_at_store(common);
  // Others may have no right to list it, and then it is not known to be empty.
  if (std::error_code error; directory.error == 0) directory.is_empty = fs::is_empty(common, error);
  return judge_common_directory(directory);
}

std::optional<Finding> ask_about_attempts(const NodeFacts& known) {
  if (!known.daemon().has_status()) return std::nullopt;
  v1::ListCachesRequest request;
  request.mutable_owner()->set_all(true);
  try {
    const fs::path caches = known.daemon().status().cache().path();
    return judge_attempts(Connection::local(caches.parent_path())
                              .call<v1::ListCachesResponse>(request, deadline_of(known)));
  } catch (const Error& error) {
    return store_topic.could_not_tell(
        fmt::format("cannot get the daemon's sharing errors: {}", error.what()));
  }
}

}  // namespace

fs::path common_part_of(std::string_view store) {
  const auto fixed = store.substr(0, store.find('{'));
  const auto slash = fixed.rfind('/');
  return slash == fixed.npos || slash == 0 ? "" : fixed.substr(0, slash);
}

Finding judge_common_directory(const StoreDirectory& directory) {
  const auto& path = directory.path;
  if (directory.error == EACCES) {
    return store_topic.could_not_tell("root may not look at " + path,
                                      "run preheat doctor as a user");
  }
  if (directory.error != 0) {
    return store_topic.fault(
        fmt::format("{}: {}", path, describe_errno(directory.error)),
        "mount the shared file system; if it is mounted: install -d -m 1777 " + path);
  }
  if ((directory.mode & S_IWOTH) != 0 && (directory.mode & S_ISVTX) == 0) {
    return store_topic.fault(
        fmt::format("anybody can move another user's directory in {} away", path),
        "chmod 1777 " + path);
  }
  if ((directory.mode & (S_IWOTH | S_IWGRP)) != 0) {
    return store_topic.ok(fmt::format("users can make their directories in {}", path));
  }
  if (directory.is_empty) {
    return store_topic.fault(
        fmt::format("{} is empty, and users cannot make their directories in it", path),
        "mount the shared file system; if it is mounted: chmod 1777 " + path);
  }
  return store_topic.ok(fmt::format("{} serves the users who have a directory in it", path));
}

Finding judge_own_directory(const StoreDirectory& directory, uid_t user) {
  const auto& path = directory.path;
  if (directory.error == ENOENT) {
    if (directory.write_error.empty())
      return store_topic.ok(path + " can be made when you first publish");
    return store_topic.fault(
        fmt::format("you cannot make {}: {}", path, directory.write_error),
        "have the shared file system mounted, and the parent directory set to mode 1777");
  }
  if (directory.error != 0) {
    return store_topic.fault(
        fmt::format("{}: {}", path, describe_errno(directory.error)),
        "check that its file system is mounted, and that it is a directory of yours");
  }
  if (directory.owner != user) {
    return store_topic.fault(
        fmt::format("{} belongs to uid {}, and so is not used", path, directory.owner),
        "have an operator remove it, since its packs cannot be trusted");
  }
  if ((directory.mode & (S_IWGRP | S_IWOTH)) != 0) {
    return store_topic.fault(fmt::format("others can write to {}, and so it is not used", path),
                             "chmod 700 " + path);
  }
  if (directory.write_error.empty()) return store_topic.ok(path + " is private and writable");
  return store_topic.fault(fmt::format("cannot write to {}: {}", path, directory.write_error),
                           "check its mode, your quota, and that it is not mounted read-only");
}

std::optional<Finding> judge_attempts(const v1::ListCachesResponse& caches) {
  const v1::UserCache* first = nullptr;
  std::size_t failing = 0;
  for (const auto& cache : caches.caches()) {
    if (!cache.store_problem().empty() && failing++ == 0) first = &cache;
  }
  if (first == nullptr) return std::nullopt;
  return store_topic.fault(
      fmt::format("the last try failed for {}; {}: {}", counted(failing, "user"),
                  describe_user(first->uid()), first->store_problem()),
      fmt::format("remove that cause, and then: preheat cache sync --user {}", first->uid()));
}

Findings diagnose_store(NodeFacts& known) {
  const bool has_status = known.daemon().has_status();
  if (!has_status && !known.config().is_known())
    return {store_topic.could_not_tell(config_is_unknown)};
  const auto& store =
      has_status ? known.daemon().status().cache().shared_store() : known.config().shared_store();
  if (store.empty()) return {store_topic.skipped("sharing is off; shared_store turns it on")};
  Findings findings;
  try {
    findings.push_back(
        geteuid() == 0
            ? look_as_root(store)
            : judge_own_directory(try_own_directory(directory_of(store, geteuid())), geteuid()));
  } catch (const Error& error) {
    findings.push_back(
        error.fault() == Fault::not_found
            ? store_topic.fault(error.what(), "give it one, or use only {uid} in shared_store")
            : store_topic.could_not_tell(error.what()));
  }
  if (const auto attempts = ask_about_attempts(known)) findings.push_back(*attempts);
  return findings;
}

}  // namespace preheat::client::doctor
