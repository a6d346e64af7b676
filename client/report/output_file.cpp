#include "client/report/output_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/digest.h"
#include "common/error.h"
#include "common/text.h"

namespace preheat::client {
namespace {

/// A new file beside the target, which is removed unless it was renamed.
struct TemporaryFile {
  explicit TemporaryFile(const fs::path& target)
      : path(target.parent_path() / (".preheat-" + random_name())),
        file(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)) {}
  TemporaryFile(const TemporaryFile&) = delete;
  TemporaryFile& operator=(const TemporaryFile&) = delete;
  ~TemporaryFile() {
    if (file) unlink(path.c_str());
  }

  fs::path path;
  Descriptor file;
};

/// Empty when it is writable.
std::string why_not_writable(const fs::path& path) {
  struct stat there {};
  if (lstat(path.c_str(), &there) != 0) {
    if (errno != ENOENT) return describe_errno(errno);
  } else if (S_ISDIR(there.st_mode)) {
    return "it is a directory; name a file in it";
  } else if (S_ISLNK(there.st_mode)) {
    return "it is a symbolic link; name the file itself";
  } else if (!S_ISREG(there.st_mode)) {
    return "it is not a regular file";  // Renaming would replace /dev/null itself.
  } else if (access(path.c_str(), W_OK) != 0) {
    return describe_errno(errno);
  }
  const TemporaryFile test_file(path);
  if (test_file.file) return "";
  return errno == ENOENT ? "its directory does not exist" : describe_errno(errno);
}

}  // namespace

Command::Option output_file_option(std::string names, std::string value_name, std::string help,
                                   fs::path& path) {
  return {std::move(names), std::move(value_name), std::move(help), [&path](std::string_view text) {
            if (text.empty()) fail(Fault::bad_input, "it is empty");
            if (text == "-") fail(Fault::bad_input, "the output goes to a file; name one");
            path = text;
          }};
}

void require_writable(const fs::path& path) {
  if (const auto reason = why_not_writable(path); !reason.empty()) {
    fail(Fault::bad_input, "cannot write {}: {}", printable(path.string()), reason);
  }
}

void write_output(const fs::path& path, std::string_view bytes) {
  const auto require = [&](bool succeeded) {
    if (!succeeded) fail_errno("cannot write {}", path.string());
  };
  const TemporaryFile temporary(path);
  require(static_cast<bool>(temporary.file));
  struct stat old {};
  if (lstat(path.c_str(), &old) == 0 && S_ISREG(old.st_mode) && old.st_uid == geteuid()) {
    require(fchmod(temporary.file.get(), old.st_mode & 0777) == 0);
  }
  write_all(temporary.file.get(), bytes, path);
  require(fsync(temporary.file.get()) == 0 && rename(temporary.path.c_str(), path.c_str()) == 0);
}

}  // namespace preheat::client
