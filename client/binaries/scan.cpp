#include "client/binaries/scan.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <deque>
#include <set>

#include "client/binaries/libraries.h"
#include "common/error.h"
#include "common/process.h"

namespace preheat::client {
namespace {

using Origin = ScannedFile::Origin;

class Scanner {
 public:
  /// The file's place in `files`. Nothing for a foreign file in a directory.
  std::optional<std::size_t> add(const fs::path& path, Origin origin) {
    struct stat facts {};
    const bool exists = stat(path.c_str(), &facts) == 0;
    const std::pair identity(facts.st_dev, facts.st_ino);
    if (exists && origin != Origin::named && known_.contains(identity)) return known_[identity];
    ScannedFile file{.path = path, .origin = origin};
    try {
      if (auto binary = read_binary(open_binary(path).get())) {
        file.binary = std::move(*binary);
      } else if (origin == Origin::in_directory) {
        return std::nullopt;
      } else {
        file.is_foreign = true;
        file.error = "not an executable, a library, an archive, a fat binary or a bundle";
      }
    } catch (const Error& error) {
      file.error = error.what();
    }
    if (exists) known_.emplace(identity, files.size());
    files.push_back(std::move(file));
    return files.size() - 1;
  }

  void add_directory(const fs::path& directory) {
    std::error_code error;
    std::vector<fs::directory_entry> entries;
    for (fs::directory_iterator next(directory, error), end; !error && next != end;
         next.increment(error)) {
      entries.push_back(*next);
    }
    if (error) files.push_back({directory, Origin::in_directory, {}, error.message()});
    std::sort(entries.begin(), entries.end());
    for (const auto& entry : entries) {
      if (entry.is_regular_file(error)) {
        add(entry.path(), Origin::in_directory);
      } else if (entry.is_directory(error) && !entry.is_symlink(error)) {
        add_directory(entry.path());
      }
    }
  }

  /// Breadth first, like the loader, for which a name that is loaded already needs no search.
  void add_libraries(std::size_t root, const LibraryFinder& finder) {
    std::set<std::string> loaded;
    std::deque<std::pair<std::size_t, SearchPath>> waiting{{root, {}}};
    for (; !waiting.empty(); waiting.pop_front()) {
      const auto& [index, outer_path] = waiting.front();
      const auto linkage = files[index].binary.linkage;
      if (!linkage) continue;
      loaded.insert(linkage->soname);
      const auto path = outer_path.then(files[index].path, *linkage);
      for (const auto& name : linkage->needed) {
        if (!loaded.insert(name).second) continue;
        if (const auto library = finder.find(name, path)) {
          waiting.emplace_back(*add(*library, Origin::dependency), path);
        } else if (std::ranges::count(files[index].missing_libraries, name) == 0) {
          files[index].missing_libraries.push_back(name);
        }
      }
    }
  }

  std::vector<ScannedFile> files;

 private:
  std::map<std::pair<dev_t, ino_t>, std::size_t> known_;
};

}  // namespace

Descriptor open_binary(const fs::path& path) {
  // Asked first, since merely opening a device or a pipe can block or have an effect.
  struct stat facts {};
  if (stat(path.c_str(), &facts) == 0 && !S_ISREG(facts.st_mode)) {
    fail(Fault::bad_input, "not a regular file");
  }
  Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!file) fail(Fault::bad_input, "{}", describe_errno(errno));
  return file;
}

std::vector<ScannedFile> scan_files(const std::vector<fs::path>& paths) {
  Scanner scanner;
  std::vector<fs::path> directories;
  for (const auto& path : paths) {
    if (std::error_code error; fs::is_directory(path, error)) {
      directories.push_back(path);
    } else {
      scanner.add(path, Origin::named);
    }
  }
  for (const auto& directory : directories) scanner.add_directory(directory);
  const LibraryFinder finder(environment_variable("LD_LIBRARY_PATH"),
                             try_read_file("/etc/ld.so.cache").value_or(""));
  for (std::size_t root = 0, roots = scanner.files.size(); root < roots; ++root) {
    scanner.add_libraries(root, finder);
  }
  return std::move(scanner.files);
}

}  // namespace preheat::client
