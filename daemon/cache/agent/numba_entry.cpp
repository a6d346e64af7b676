#include "daemon/cache/agent/numba_entry.h"

#include <algorithm>

#include <fmt/core.h>

#include "common/file.h"
#include "daemon/cache/model/numba_index.h"
#include "daemon/cache/model/restore_plan.h"

namespace preheat::daemon::cache {

std::optional<v1::PackedEntry> renumber_numba_entry(const v1::PackedEntry& entry,
                                                    const std::string& staged,
                                                    const ToolSet& tool_set) {
  const auto* index = find_numba_index(entry, tool_set);
  if (index == nullptr || index->size() > mebibyte) return std::nullopt;
  const std::string function = fs::path(entry.key()).filename();
  // From the digest, so that no two versions use one name for different code.
  constexpr std::uint64_t billion = 1'000'000'000;
  auto number = billion + entry.content_digest() % billion;
  auto renumbered = entry;
  std::map<std::string, std::string, std::less<>> names;
  for (auto& file : *renumbered.mutable_files()) {
    if (file.suffix() == index->suffix()) continue;
    auto suffix = fmt::format(".{}.nbc", number++);
    names[function + file.suffix()] = function + suffix;
    file.set_suffix(std::move(suffix));
  }
  const auto is_taken = [&](const auto& name) { return names.contains(name.second); };
  if (std::ranges::any_of(names, is_taken)) return std::nullopt;
  const auto index_path = staged + index->suffix();
  const auto bytes = rename_in_numba_index(read_file(index_path), names);
  if (!bytes) return std::nullopt;

  const auto modified = fs::last_write_time(index_path);
  replace_file(index_path, *bytes, 0600, Durability::process_crash);
  fs::last_write_time(index_path, modified);
  for (int each = 0; each < entry.files_size(); ++each)
    fs::rename(staged + entry.files(each).suffix(), staged + renumbered.files(each).suffix());
  return renumbered;
}

}  // namespace preheat::daemon::cache
