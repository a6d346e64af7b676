#include "daemon/state/repair.h"

#include <fcntl.h>
#include <unistd.h>

#include "common/messages.h"
#include "common/scratch_directory.h"
#include "daemon/state/schema.h"

namespace preheat::daemon {
namespace {

constexpr const char* aside_mark = ".damaged-";
/// The highest row id is a uid's.
constexpr std::int64_t last_row_id = std::int64_t{1} << 32;

/// Nothing when a bad page is in the way.
std::optional<std::vector<Database::Row>> rows_from(Database& source, std::string_view table,
                                                    std::int64_t id, std::int64_t limit) {
  try {
    return source.rows(
        fmt::format("SELECT rowid, * FROM {} WHERE rowid >= ? ORDER BY rowid LIMIT ?", table),
        {id, limit});
  } catch (const Error&) {
    return std::nullopt;
  }
}

/// The first id after `bad` from which a row, or the table's end, can be read. The steps grow with
/// the distance, and start small again before the one that got through.
std::int64_t skip_damage(Database& source, std::string_view table, std::int64_t bad) {
  for (std::int64_t origin = bad; bad <= last_row_id;) {
    const auto step = 1 + (bad - origin) / 64;
    if (!rows_from(source, table, bad + step, 1)) {
      bad += step;
    } else if (step == 1) {
      break;
    } else {
      origin = bad;
    }
  }
  return bad + 1;
}

std::size_t copy_table(Database& source, Database& target, std::string_view table) {
  const auto columns = target.run(fmt::format("SELECT name FROM pragma_table_info('{}')", table));
  const auto insert = fmt::format("INSERT OR REPLACE INTO {} VALUES ({})", table,
                                  join(std::vector<std::string>(columns.size(), "?"), ", "));
  std::size_t copied = 0;
  for (std::int64_t next = 0; next <= last_row_id;) {
    auto rows = rows_from(source, table, next, 32);
    if (!rows) rows = rows_from(source, table, next, 1);
    if (!rows) {
      next = skip_damage(source, table, next);
      continue;
    }
    if (rows->empty()) break;
    for (auto& row : *rows) {
      // In a damaged page, an id can be anything.
      const auto id = std::get<std::int64_t>(row.front());
      next = (id > next && id <= last_row_id ? id : next) + 1;
      row.erase(row.begin());
      if (row.size() != columns.size()) continue;
      target.run(insert, row);
      ++copied;
    }
  }
  return copied;
}

/// False when its list of tables is damaged.
bool prepare_to_read(Database& source) {
  try {
    // It also lets SQLite read a file that is shorter than its header says.
    source.run("PRAGMA writable_schema = ON");
    return has_all_tables(source);
  } catch (const DamagedDatabase&) {
    return false;
  }
}

/// The first page lists the tables, and is alike in all our files but for the count of pages, where
/// 0 means "see the file's size".
Database with_first_page_of(const fs::path& sound, const fs::path& damaged, const fs::path& copy) {
  constexpr std::size_t page_bytes = 4096;
  constexpr std::size_t page_count_offset = 28;
  auto page = read_file(sound).substr(0, page_bytes);
  page.replace(page_count_offset, 4, 4, '\0');
  for (const char* suffix : {"", "-wal"}) {
    std::error_code error;
    fs::copy_file(damaged.string() + suffix, copy.string() + suffix, error);
    if (error == std::errc::no_space_on_device) {
      fail(Fault::unavailable, "cannot copy {}: {}", damaged.string(), error.message());
    }
  }
  write_all(open_file(copy, O_WRONLY | O_CREAT).get(), page, copy);
  return Database(copy);
}

/// The damaged file gets a second name first, so that a kill leaves one or the other in place.
fs::path swap_in(const fs::path& fresh, const fs::path& file) {
  std::string aside;
  std::error_code error;
  for (auto number = timestamp_now().seconds(); aside.empty() || fs::exists(aside, error);) {
    aside = fmt::format("{}{}{}", file.string(), aside_mark, number++);
  }
  const bool is_there = fs::exists(file, error);
  if (is_there && link(file.c_str(), aside.c_str()) != 0 &&
      rename(file.c_str(), aside.c_str()) != 0) {
    fail_errno("cannot set {} aside", file.string());
  }
  fs::rename(file.string() + "-wal", aside + "-wal", error);
  fs::remove(file.string() + "-shm", error);
  if (rename(fresh.c_str(), file.c_str()) != 0) fail_errno("cannot replace {}", file.string());
  return is_there ? aside : "";
}

}  // namespace

Repair repair_database(const fs::path& file, std::optional<Database>& open) {
  const ScratchDirectory scratch(file.parent_path() / "repair");
  const auto fresh = scratch.path() / "fresh";
  Repair repair;
  {
    Database target(fresh);
    make_tables(target);
    if (!open) open.emplace(file);
    std::optional<Database> repaired;
    if (!prepare_to_read(*open)) {
      open.reset();  // Closing any other descriptor of the file would drop its locks.
      repaired.emplace(with_first_page_of(fresh, file, scratch.path() / "repaired"));
      prepare_to_read(*repaired);
    }
    target.run("BEGIN");
    for (const char* table : table_names) {
      repair.rescued_rows += copy_table(repaired ? *repaired : *open, target, table);
    }
    target.run("COMMIT");
  }
  open.reset();
  repair.aside = swap_in(fresh, file);
  return repair;
}

std::vector<std::string> damaged_copies_of(const fs::path& file) {
  auto names = names_in(file.parent_path());
  std::erase_if(names, [&](const std::string& name) {
    return !name.starts_with(file.filename().string() + aside_mark) || name.ends_with("-wal") ||
           name.ends_with("-shm");
  });
  return names;
}

}  // namespace preheat::daemon
