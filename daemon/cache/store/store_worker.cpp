#include "daemon/cache/store/store_worker.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <memory>

#include "common/error.h"
#include "common/text.h"
#include "preheat/internal/store_worker.pb.h"

namespace preheat::daemon::cache {
namespace {

using Request = internal::StoreRequest;
using Response = internal::StoreResponse;

/// Cache entries are executable code, so only what nobody else could have written counts.
bool is_users_alone(const struct stat& facts) {
  return facts.st_uid == geteuid() && (facts.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

/// NFS says ESTALE for a file that another node has deleted.
bool has_vanished() { return errno == ENOENT || errno == ESTALE; }

/// Where everybody may make a directory, anybody could leave a link to one of the user's own.
Descriptor open_directory(const fs::path& path) {
  constexpr int flags = O_RDONLY | O_DIRECTORY | O_CLOEXEC;
  Descriptor directory(open(path.c_str(), flags | O_NOFOLLOW));
  struct stat link {};
  if (directory || errno != ENOTDIR || lstat(path.c_str(), &link) != 0) return directory;
  if (link.st_uid != geteuid() && link.st_uid != 0) {
    fail(Fault::unavailable, "{} belongs to uid {}", path.string(), link.st_uid);
  }
  return Descriptor(open(path.c_str(), flags));
}

/// All names are looked up from the descriptor that was checked.
class StoreDirectory {
 public:
  StoreDirectory(fs::path path, bool create) : path_(std::move(path)) {
    directory_ = open_directory(path_);
    if (!directory_ && errno == ENOENT) {
      if (!create) return;
      std::error_code error;
      fs::create_directories(path_, error);
      if (error) fail(Fault::unavailable, "cannot make {}: {}", path_.string(), error.message());
      chmod(path_.c_str(), 0700);  // A default ACL overrides the umask.
      directory_ = open_directory(path_);
    }
    struct stat facts {};
    if (!directory_ || fstat(directory_.get(), &facts) != 0)
      fail_errno("cannot open {}", path_.string());
    if (!is_users_alone(facts)) {
      fail(Fault::unavailable, "{} must belong to uid {}, and be writable by nobody else",
           path_.string(), geteuid());
    }
  }

  explicit operator bool() const { return static_cast<bool>(directory_); }

  void list(Response& response) {
    const std::unique_ptr<DIR, int (*)(DIR*)> stream(fdopendir(directory_.release()), closedir);
    if (!stream) fail_errno("cannot list {}", path_.string());
    errno = 0;
    while (const auto* entry = readdir(stream.get())) response.add_names(entry->d_name);
    if (errno != 0) fail_errno("cannot list {}", path_.string());
  }

  void read(const Request::Read& request, Response& response) const {
    const auto file = open_inside(request.name(), O_RDONLY | O_NONBLOCK);
    struct stat facts {};
    if (!file || fstat(file.get(), &facts) != 0) {
      if (!has_vanished() && errno != ELOOP && errno != EACCES) fail_to("read", request.name());
      response.set_outcome(has_vanished() ? Response::CONFLICT : Response::UNSAFE);
    } else if (!S_ISREG(facts.st_mode) || !is_users_alone(facts)) {
      response.set_outcome(Response::UNSAFE);
    } else {
      response.set_size(facts.st_size);
      auto& content = *response.mutable_content();
      const auto offset = std::min(response.size(), request.offset());
      content.resize(std::min(response.size() - offset, request.bytes()));
      try {
        seek(file, offset);
        content.resize(
            read_up_to(file.get(), content.data(), content.size(), path_ / request.name()));
      } catch (const Error&) {
        if (faccessat(directory_.get(), request.name().c_str(), F_OK, 0) == 0) throw;
        response.set_outcome(Response::CONFLICT);
      }
    }
  }

  void write(const Request::Write& request) const {
    const auto& draft = request.draft();
    const bool is_last = !request.name().empty();
    try {
      auto file = open_inside(draft, O_WRONLY | (request.offset() == 0 ? O_CREAT | O_EXCL : 0));
      if (!file) fail_to("write to", "");
      seek(file, request.offset());
      write_all(file.get(), request.content(), path_);
      seek(file, 0);
      write_all(file.get(), request.header(), path_);
      // A network file system may report a full disk only now.
      if ((is_last && fsync(file.get()) != 0) || close(file.release()) != 0 ||
          (is_last && !rename(draft, request.name()))) {
        fail_to("write to", "");
      }
    } catch (const Error&) {
      unlinkat(directory_.get(), draft.c_str(), 0);
      throw;
    }
    if (is_last) fsync(directory_.get());  // Not every file system can.
  }

  [[nodiscard]] bool rename(const std::string& from, const std::string& to) const {
    return renameat(directory_.get(), from.c_str(), directory_.get(), to.c_str()) == 0;
  }

  void mark(const Request::Mark& request, Response& response) const {
    for (int attempt = 0; attempt < 2; ++attempt) {
      if (open_inside(request.name(), O_WRONLY | O_CREAT | O_EXCL)) {
        fsync(directory_.get());
        return;
      }
      if (errno != EEXIST) fail_to("write to", "");
      if (!is_older(request.name(), request.unless_younger_seconds())) break;
      unlinkat(directory_.get(), request.name().c_str(), 0);
    }
    response.set_outcome(Response::CONFLICT);
  }

  void remove(const Request::Remove& request) const {
    for (const auto& name : request.names()) {
      if (request.older_than_seconds() > 0 && !is_older(name, request.older_than_seconds()))
        continue;
      if (unlinkat(directory_.get(), name.c_str(), 0) != 0 && !has_vanished() && errno != EISDIR) {
        fail_to("remove", name);
      }
    }
  }

 private:
  [[nodiscard]] Descriptor open_inside(const std::string& name, int flags) const {
    return Descriptor(openat(directory_.get(), name.c_str(), flags | O_NOFOLLOW | O_CLOEXEC, 0600));
  }

  void seek(const Descriptor& file, std::uint64_t offset) const {
    if (lseek(file.get(), static_cast<off_t>(offset), SEEK_SET) < 0) fail_to("seek in", "");
  }

  /// Clocks differ, so a time far in the future counts too. Only tidiness depends on this.
  [[nodiscard]] bool is_older(const std::string& name, double seconds) const {
    struct stat facts {};
    return fstatat(directory_.get(), name.c_str(), &facts, AT_SYMLINK_NOFOLLOW) == 0 &&
           std::abs(std::difftime(std::time(nullptr), facts.st_mtime)) > seconds;
  }

  [[noreturn]] void fail_to(std::string_view action, const std::string& name) const {
    fail_errno("cannot {} {}", action, name.empty() ? path_.string() : (path_ / name).string());
  }

  fs::path path_;
  Descriptor directory_;
};

void serve(const Request& request, Response& response) {
  StoreDirectory store(request.directory(), request.has_write() || request.has_mark());
  if (!store) {
    // A user who has never published has no directory.
    if (request.has_read()) response.set_outcome(Response::CONFLICT);
    return;
  }
  switch (request.operation_case()) {
    case Request::kList: return store.list(response);
    case Request::kRead: return store.read(request.read(), response);
    case Request::kWrite: return store.write(request.write());
    case Request::kMark: return store.mark(request.mark(), response);
    case Request::kRemove: return store.remove(request.remove());
    case Request::kRename:
      if (!store.rename(request.rename().from(), request.rename().to())) {
        response.set_outcome(Response::CONFLICT);
      }
      return;
    default: fail(Fault::unavailable, "the store worker does not know this request");
  }
}

}  // namespace

void run_store_worker(Channel& agent) {
  std::signal(SIGXFSZ, SIG_IGN);
  for (Request request; agent.receive(request);) {
    Response response;
    try {
      serve(request, response);
    } catch (const std::exception& error) {
      response.set_error(printable(error.what()));
    }
    agent.send(response);
  }
}

}  // namespace preheat::daemon::cache
