#include "daemon/cache/agent/stage.h"

#include <fcntl.h>
#include <sqlite3.h>
#include <unistd.h>

#include <array>

#include "common/digest.h"
#include "daemon/cache/model/formats.h"

namespace preheat::daemon::cache {
namespace {

fs::path new_stage(const fs::path& user_directory) {
  const auto parent = private_directory(user_directory) / "stage";
  mkdir(parent.c_str(), 0700);
  return parent / random_name();
}

void write_file(const std::string& path, const v1::PackedFile& file, PackReader& pack) {
  const auto written =
      open_file(path, O_WRONLY | O_CREAT | O_EXCL, file.executable() ? 0700 : 0600);
  pack.read_file([&](std::string_view piece) { write_all(written.get(), piece, path); });
  constexpr std::int64_t billion = 1'000'000'000;
  const auto modified = std::max<std::int64_t>(file.modified_at(), 0);
  const std::array<timespec, 2> times{{{0, UTIME_NOW}, {modified / billion, modified % billion}}};
  futimens(written.get(), times.data());
}

/// Through SQLite's own locks and with its log, so that a writer may be at work. The database is
/// opened in place, since its log is found by its name; such tools' reads are not counted.
bool snapshot_database(const fs::path& database, const std::string& copy) {
  sqlite3* raw = nullptr;
  const int opened = sqlite3_open_v2(database.c_str(), &raw, SQLITE_OPEN_READONLY, nullptr);
  const std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection(raw, sqlite3_close);
  sqlite3_busy_timeout(raw, 2000);
  const std::unique_ptr<char, void (*)(void*)> statement(
      sqlite3_mprintf("VACUUM INTO %Q", copy.c_str()), sqlite3_free);
  return opened == SQLITE_OK &&
         sqlite3_exec(raw, statement.get(), nullptr, nullptr, nullptr) == SQLITE_OK;
}

Descriptor open_link(const std::string& link) {
  return Descriptor(open(link.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
}

}  // namespace

bool LinkedEntry::is_unchanged() const {
  return std::ranges::all_of(files, [](const File& file) {
    const auto linked = open_link(file.link);
    return !linked || stamp_of(linked.get()) == file.stamp;
  });
}

Stage::Stage(const fs::path& user_directory)
    : root_(user_directory), directory_(new_stage(user_directory)) {}

std::string Stage::new_name() {
  return fmt::format("{}/{:012}", directory_.path().string(), ++names_);
}

std::string Stage::unpack(PackReader& pack, int index) {
  auto prefix = new_name();
  pack.read_entry(index, [&](const v1::PackedFile& file) {
    const auto path = prefix + file.suffix();
    if (file.suffix().starts_with('/')) fs::create_directories(fs::path(path).parent_path());
    write_file(path, file, pack);
  });
  return prefix;
}

LinkedEntry Stage::link(const LocalCache& cache, const std::string& key) {
  LinkedEntry entry{key, {}};
  for (const auto& [path, file, role] : cache.members_of(key)) {
    if (role.scratch) continue;
    entry.files.push_back({path.substr(key.size()), new_name(), file.stamp});
    if (::link((root_ / path).c_str(), entry.files.back().link.c_str()) == 0) continue;
    if (errno != ENOENT && errno != EPERM) fail_errno("cannot link {}", (root_ / path).string());
    return {key, {}};
  }
  return entry;
}

Stage::Outcome Stage::read(const LinkedEntry& entry, const ToolSet& tool_set,
                           std::vector<EntryFile>& files) {
  const auto [tool, inside] = tool_set.locate(entry.key);
  std::uint64_t total_bytes = 0;
  for (const auto& file : entry.files) total_bytes += file.stamp.size;
  const bool stays_on_disk = size_class(total_bytes) == SizeClass::large;
  for (const auto& [suffix, link, stamp] : entry.files) {
    auto file = open_link(link);
    struct stat facts {};
    if (!file || fstat(file.get(), &facts) != 0 || !S_ISREG(facts.st_mode))
      return Outcome::cannot_be_packed;
    auto& read = files.emplace_back(
        EntryFile{suffix, "", stamp.modified_nanoseconds, (facts.st_mode & S_IXUSR) != 0, link});
    const bool is_database =
        tool->format_of(std::string(inside) + suffix) == internal::Tool::SQLITE;
    if (is_database) {
      unlink(link.c_str());
      read.path = new_name();
      if (!snapshot_database(root_ / (entry.key + suffix), read.path))
        return Outcome::cannot_be_packed;
      // Its log may hold far more than the file does.
      total_bytes += read.content().size() - stamp.size;
    } else if (!stays_on_disk) {
      unlink(std::exchange(read.path, {}).c_str());
      read.bytes.resize(stamp.size);
      read.bytes.resize(read_up_to(file.get(), read.bytes.data(), read.bytes.size(), link));
    }
    if (total_bytes > largest_entry_bytes) return Outcome::cannot_be_packed;
    if (!is_database && stamp_of(file.get()) != stamp) return Outcome::changed_meanwhile;
  }
  return tool->is_complete_entry(std::string(inside), files) ? Outcome::complete
                                                             : Outcome::incomplete;
}

}  // namespace preheat::daemon::cache
