#include "daemon/state/directory_lock.h"

#include <fcntl.h>
#include <sys/stat.h>

namespace preheat::daemon {

Descriptor lock_directory(const fs::path& directory, std::string_view purpose) {
  // Mode 0600: anybody who can open the file can lock it, and so keep the daemon from starting.
  auto file =
      open_file(directory / fmt::format(".{}.lock", purpose), O_RDWR | O_CREAT | O_NOFOLLOW);
  // A record lock, unlike flock, tells its holder, and a forked child does not inherit it.
  flock whole{.l_type = F_WRLCK, .l_whence = SEEK_SET};
  if (fcntl(file.get(), F_SETLK, &whole) == 0) return file;
  if (errno != EAGAIN && errno != EACCES) fail_errno("cannot lock {}", directory.string());
  fcntl(file.get(), F_GETLK, &whole);
  throw DirectoryTaken(fmt::format("another preheatd (pid {}) is using {} as its {} directory",
                                   whole.l_pid, directory.string(), purpose));
}

bool is_held(const Descriptor& lock) {
  struct stat facts {};
  return lock && fstat(lock.get(), &facts) == 0 && facts.st_nlink > 0;
}

}  // namespace preheat::daemon
