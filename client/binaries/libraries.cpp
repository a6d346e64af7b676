#include "client/binaries/libraries.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>

#include "common/bytes.h"
#include "common/text.h"

namespace preheat::client {
namespace {

std::vector<fs::path> directories_in(std::string_view list, const std::string& origin) {
  std::vector<fs::path> directories;
  for (const auto piece : split(list, ":")) {
    std::string directory(piece);
    for (const std::string_view token : {"${ORIGIN}", "$ORIGIN"}) {
      if (directory.starts_with(token)) directory.replace(0, token.size(), origin);
    }
    directories.emplace_back(directory);
  }
  return directories;
}

bool is_library_for(unsigned machine, const fs::path& path) {
  std::error_code error;
  if (!fs::is_regular_file(path, error)) return false;
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  std::array<char, 20> start{};
  if (!file || read(file.get(), start.data(), start.size()) < 0) return false;
  // The loader skips another machine's library, and fails on a damaged one.
  return machine_of({start.data(), start.size()}).value_or(machine) == machine;
}

}  // namespace

SearchPath SearchPath::then(const fs::path& file, const Linkage& linkage) const {
  // The loader resolves the links to a program, and leaves those to a library.
  std::error_code error;
  const auto located = machine == 0 ? fs::canonical(file, error) : fs::absolute(file, error);
  const std::string origin = located.parent_path();
  SearchPath next{.machine = linkage.machine};
  if (linkage.runpath) {
    next.runpath = directories_in(*linkage.runpath, origin);
  } else {
    next.inherited = directories_in(linkage.rpath, origin);
  }
  next.inherited.insert(next.inherited.end(), inherited.begin(), inherited.end());
  return next;
}

LibraryFinder::LibraryFinder(std::string_view library_path, std::string_view loader_cache)
    : library_path_(directories_in(library_path, ".")) {
  struct Entry {
    std::uint32_t flags, name, path, unused;
    std::uint64_t needed_hardware;
  };
  // A table in an older format may come first.
  const auto cache =
      loader_cache.substr(std::min(loader_cache.find("glibc-ld.so.cache1.1"), loader_cache.size()));
  const auto text_at = [&](std::size_t offset) {
    const auto rest = cache.substr(std::min(offset, cache.size()));
    return std::string(rest.substr(0, rest.find('\0')));
  };
  const auto count = read_at<std::uint32_t>(cache, 20).value_or(0);
  for (std::uint64_t index = 0; index < count; ++index) {
    const auto entry = read_at<Entry>(cache, 48 + index * sizeof(Entry));
    if (!entry) break;
    if (entry->needed_hardware == 0) cached_.emplace(text_at(entry->name), text_at(entry->path));
  }
}

std::optional<fs::path> LibraryFinder::find(const std::string& name, const SearchPath& path) const {
  std::vector<fs::path> candidates;
  const auto look_in = [&](const std::vector<fs::path>& directories) {
    for (const auto& directory : directories) candidates.push_back(directory / name);
  };
  if (name.find('/') != std::string::npos) {
    candidates.emplace_back(name);
  } else {
    if (!path.runpath) look_in(path.inherited);
    look_in(library_path_);
    if (path.runpath) look_in(*path.runpath);
    for (auto [entry, end] = cached_.equal_range(name); entry != end; ++entry) {
      candidates.push_back(entry->second);
    }
    look_in({"/lib64", "/usr/lib64", "/lib", "/usr/lib"});
  }
  for (const auto& candidate : candidates) {
    if (is_library_for(path.machine, candidate)) return candidate;
  }
  return std::nullopt;
}

}  // namespace preheat::client
