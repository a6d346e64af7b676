#include "client/binaries/python_sources.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include <fmt/core.h>

#include "common/text.h"

namespace preheat::client {
namespace {

/// As PEP 552 has it.
struct BytecodeHeader {
  std::uint32_t magic = 0;
  std::uint32_t flags = 0;
  std::uint32_t source_modified = 0;
  std::uint32_t source_bytes = 0;
};

/// A file that holds its source's hash, and not its time, is taken on trust.
bool is_bytecode_for(const fs::path& file, const struct stat& source) {
  const Descriptor descriptor(open(file.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  BytecodeHeader header;
  if (pread(descriptor.get(), &header, sizeof header, 0) != sizeof header) return false;
  return (header.flags & 1) != 0 ||
         (header.source_modified == static_cast<std::uint32_t>(source.st_mtime) &&
          header.source_bytes == static_cast<std::uint32_t>(source.st_size));
}

/// `compiled` is the sorted content of the __pycache__ beside the source.
bool has_bytecode(const fs::path& source, const struct stat& facts,
                  const std::vector<std::string>& compiled, const std::string& cache_tag) {
  const auto stem = source.stem().string() + ".";
  for (auto name = std::ranges::lower_bound(compiled, stem);
       name != compiled.end() && name->starts_with(stem); ++name) {
    const auto parts = split(std::string_view(*name).substr(stem.size()), ".");
    if (parts.size() == 2 && (cache_tag.empty() || parts[0] == cache_tag) &&
        is_bytecode_for(source.parent_path() / "__pycache__" / *name, facts)) {
      return true;
    }
  }
  return false;
}

bool is_real_directory(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(fs::symlink_status(path, ignored));
}

void add_sources(const fs::path& directory, const std::string& cache_tag, bool is_test,
                 std::vector<PythonSource>& sources) {
  const auto compiled = names_in(directory / "__pycache__");
  for (const auto& name : names_in(directory)) {
    const auto path = directory / name;
    struct stat facts {};
    if (name.ends_with(".py") && stat(path.c_str(), &facts) == 0 && S_ISREG(facts.st_mode)) {
      sources.push_back({path, static_cast<std::uint64_t>(facts.st_size),
                         has_bytecode(path, facts, compiled, cache_tag), is_test});
    } else if (name != "__pycache__" && !name.starts_with('.') && is_real_directory(path)) {
      add_sources(path, cache_tag, is_test || name == "test" || name == "tests", sources);
    }
  }
}

std::vector<fs::path> python_libraries(const fs::path& environment) {
  std::vector<fs::path> libraries;
  for (const auto& parent : {environment / "lib", environment / "lib64"}) {
    if (!is_real_directory(parent)) continue;
    for (const auto& name : names_in(parent)) {
      if (name.starts_with("python3") && is_real_directory(parent / name)) {
        libraries.push_back(parent / name);
      }
    }
  }
  return libraries.empty() ? std::vector{environment} : libraries;
}

}  // namespace

std::string cache_tag_in(const fs::path& path) {
  constexpr std::string_view prefix = "python3.";
  std::string tag;
  for (const auto& component : path) {
    std::string_view name = component.native();
    if (name.ends_with('t')) name.remove_suffix(1);  // A free-threaded build has the same tag.
    if (!name.starts_with(prefix)) continue;
    if (const auto minor = parse_number<unsigned>(name.substr(prefix.size()))) {
      tag = fmt::format("cpython-3{}", *minor);
    }
  }
  return tag;
}

std::vector<PythonSource> find_python_sources(const fs::path& directory,
                                              const std::string& cache_tag) {
  std::vector<PythonSource> sources;
  for (const auto& library : python_libraries(directory)) {
    add_sources(library, cache_tag.empty() ? cache_tag_in(fs::absolute(library)) : cache_tag, false,
                sources);
  }
  return sources;
}

v1::Bytecode count_bytecode(const fs::path& directory, std::span<const PythonSource> sources) {
  v1::Bytecode bytecode;
  bytecode.set_path(printable(directory.string(), 4096));
  bytecode.set_sources(sources.size());
  for (const auto& source : sources) {
    if (source.has_bytecode) continue;
    bytecode.set_missing(bytecode.missing() + 1);
    bytecode.set_missing_source_bytes(bytecode.missing_source_bytes() + source.bytes);
  }
  return bytecode;
}

}  // namespace preheat::client
