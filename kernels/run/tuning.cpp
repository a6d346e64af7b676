#include "kernels/run/tuning.h"

#include <algorithm>
#include <cstdlib>
#include <random>
#include <vector>

#include "common/error.h"
#include "common/file.h"
#include "common/text.h"

namespace preheat::kernels::run {
namespace {

/// A line holds a key, a tab and a choice; the newest is last. The format's version is in the
/// name, so that two versions of preheat can share a directory.
constexpr std::string_view file_name = "tuning-v1.tsv";
constexpr std::size_t max_lines = 1000;

std::string read_choices(const fs::path& directory) {
  std::error_code error;
  const auto file = directory / file_name;
  if (fs::file_size(file, error) > mebibyte || error) return {};
  return try_read_file(file).value_or("");
}

void remember(const fs::path& directory, const std::string& prefix, const std::string& choice) {
  const auto stored = read_choices(directory);
  auto lines = split(stored, "\n");
  std::erase_if(lines, [&](auto line) {
    return line.starts_with(prefix) || std::ranges::count(line, '\t') != 1;
  });
  std::string text;
  for (const auto line : std::span(lines).last(std::min(lines.size(), max_lines - 1))) {
    text += fmt::format("{}\n", line);
  }
  text += fmt::format("{}{}\n", prefix, choice);

  // Jobs on many nodes can share the directory, so each writes under a name of its own.
  const auto own = directory / fmt::format("{}.{:08x}", file_name, std::random_device()());
  fs::create_directories(directory);
  replace_file(own, text, 0644, Durability::process_crash);
  std::error_code error;
  fs::rename(own, directory / file_name, error);
  if (error) fs::remove(own, error);
}

}  // namespace

std::optional<fs::path> tuning_directory() {
  for (const auto& [variable, below] : {std::pair{"PREHEAT_TUNING_DIR", ""},
                                        {"XDG_CACHE_HOME", "preheat"},
                                        {"HOME", ".cache/preheat"}}) {
    const char* value = std::getenv(variable);
    if (value != nullptr && *value != '\0') return fs::path(value) / below;
  }
  return std::nullopt;
}

std::size_t choose_fastest(const std::optional<fs::path>& directory, const std::string& key,
                           std::span<const std::string> choices,
                           const std::function<Seconds(std::size_t)>& measure) {
  if (choices.size() == 1) return 0;
  const auto prefix = printable(key) + '\t';
  const auto stored = directory ? read_choices(*directory) : "";
  for (const auto line : split(stored, "\n")) {
    if (!line.starts_with(prefix)) continue;
    const auto found = std::ranges::find(choices, line.substr(prefix.size()));
    if (found != choices.end()) return found - choices.begin();
  }

  std::vector<Seconds> times;
  while (times.size() < choices.size()) times.push_back(measure(times.size()));
  const std::size_t fastest = std::ranges::min_element(times) - times.begin();
  try {
    if (directory) remember(*directory, prefix, choices[fastest]);
  } catch (const std::runtime_error&) {
    // A read-only or full disk must not cost the run its result.
  }
  return fastest;
}

}  // namespace preheat::kernels::run
