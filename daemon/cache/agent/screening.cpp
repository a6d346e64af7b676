#include "daemon/cache/agent/screening.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <functional>

#include "common/units.h"
#include "daemon/cache/model/layout.h"

namespace preheat::daemon::cache {
namespace {

constexpr std::size_t piece_bytes = 4 * mebibyte;
constexpr std::size_t overlap_bytes = 4 * kibibyte;

/// Passes a file of any size in overlapping pieces. False unless it is a plain file that was read
/// to its end.
bool read_pieces(const Descriptor& file, const std::function<void(std::string&, off_t)>& take) {
  const auto stamp = stamp_of(file.get());
  if (!stamp) return false;
  std::string piece;
  for (std::uint64_t offset = 0;; offset += piece_bytes - overlap_bytes) {
    piece.resize(std::min<std::uint64_t>(piece_bytes, stamp->size - offset));
    const auto read = pread(file.get(), piece.data(), piece.size(), static_cast<off_t>(offset));
    if (read != static_cast<ssize_t>(piece.size())) return false;
    take(piece, static_cast<off_t>(offset));
    if (offset + piece.size() == stamp->size) return true;
  }
}

/// Writes `copy` only if the file names a view, and says whether it did.
bool copy_without_view_paths(const Descriptor& file, std::string_view platform,
                             const fs::path& copy) {
  std::map<off_t, std::size_t> places;
  read_pieces(file, [&](const std::string& piece, off_t offset) {
    for (const auto place : find_view_paths(piece, platform)) {
      places[offset + (place.data() - piece.data())] = place.size();
    }
  });
  struct stat facts {};
  if (places.empty() || fstat(file.get(), &facts) != 0) return false;
  unlink(copy.c_str());
  const Descriptor written(
      open(copy.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, facts.st_mode & 0777));
  bool complete = true;
  const auto write_at = [&](const std::string& bytes, off_t offset) {
    const auto count = pwrite(written.get(), bytes.data(), bytes.size(), offset);
    complete = complete && count == static_cast<ssize_t>(bytes.size());
  };
  if (!read_pieces(file, write_at)) return false;
  // Slashes keep the length, which a pickle records, and lead to the view's parent.
  for (const auto& [offset, length] : places) write_at(std::string(length, '/'), offset);
  return complete;
}

}  // namespace

std::string screen_file(const RankRules& rules, std::string_view inside, const Descriptor& file) {
  RankRules::Findings findings;
  const bool was_read =
      read_pieces(file, [&](const std::string& piece, off_t) { rules.search(piece, findings); });
  return was_read ? rules.reason(inside, findings) : RankRules::unreadable;
}

void screen_entry(LocalCache& cache, const std::string& key) {
  const auto* record = cache.ledger().find(key);
  if (record == nullptr || record->is_screened()) return;
  std::string reason;
  for (const auto& member : cache.members_of(key)) {
    const auto [tool, inside] = cache.tool_set().locate(member.path);
    if (reason.empty()) reason = screen_file(*tool->rank_rules(), inside, cache.peek(member.path));
  }
  cache.ledger().note_screened(key, reason);
}

void forget_view_paths(LocalCache& cache, const std::string& key) {
  const auto platform = std::string_view(key).substr(0, key.find('/'));
  const auto copy = private_directory(cache.root()) / "draft";
  for (const auto& member : cache.members_of(key)) {
    const auto [tool, inside] = cache.tool_set().locate(member.path);
    if (member.role.scratch || !tool->rank_rules()->remembers_path(inside)) continue;
    if (copy_without_view_paths(cache.peek(member.path), platform, copy)) {
      cache.replace(member.path, copy);
    }
  }
}

}  // namespace preheat::daemon::cache
