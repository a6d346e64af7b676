#include "client/launch/python_cache.h"

#include <fcntl.h>
#include <unistd.h>

#include <fmt/core.h>

namespace preheat::client {
namespace {

constexpr std::string_view sitecustomize_text =
#include "sitecustomize.py.inc"
    ;

std::string startup_directory(const Environment& environment) {
  return value_of(environment, python_cache_variable) + "/startup";
}

/// Where the directory is in the list, which keeps its empty items: they mean the current
/// directory.
std::size_t position_in_path(const std::string& list, const std::string& directory) {
  return (":" + list + ":").find(":" + directory + ":");
}

}  // namespace

void add_python_startup(Environment& environment) {
  auto& list = environment["PYTHONPATH"];
  list = startup_directory(environment) + (list.empty() ? "" : ":") + list;
}

void remove_python_startup(const std::string& user_directory, Environment& environment) {
  const auto directory = startup_directory(environment);
  const auto position = position_in_path(value_of(environment, "PYTHONPATH"), directory);
  if (!directory.starts_with(user_directory + "/") || position == std::string::npos) return;
  auto& list = environment["PYTHONPATH"];
  list.erase(position == 0 ? 0 : position - 1, directory.size() + 1);
  if (list.empty()) environment.erase("PYTHONPATH");
}

fs::path install_python_startup(const Environment& environment) {
  const auto directory = startup_directory(environment);
  if (position_in_path(value_of(environment, "PYTHONPATH"), directory) == std::string::npos) {
    return {};
  }
  auto file = fs::path(directory) / "sitecustomize.py";
  if (try_read_file(file) == sitecustomize_text) return file;
  fs::create_directories(directory);
  // A job's tasks get here together.
  const auto draft = fmt::format("{}.{}.tmp", file.string(), getpid());
  write_all(open_file(draft, O_WRONLY | O_CREAT | O_TRUNC).get(), sitecustomize_text, draft);
  fs::rename(draft, file);
  return file;
}

}  // namespace preheat::client
