#include "daemon/state/schema.h"

#include <algorithm>

#include "common/text.h"

namespace preheat::daemon {
namespace {

// Messages are stored whole, so a new field needs no migration. The columns are for finding them.
// New statements go last: a repair counts on each table's first page being the same in every file.
constexpr std::array schema{
    "CREATE TABLE IF NOT EXISTS results (id INTEGER PRIMARY KEY, benchmark INTEGER NOT NULL, "
    "backend INTEGER NOT NULL, precision INTEGER NOT NULL, message BLOB NOT NULL)",
    "CREATE TABLE IF NOT EXISTS user_results (id INTEGER PRIMARY KEY, uid INTEGER NOT NULL, "
    "benchmark INTEGER NOT NULL, backend INTEGER NOT NULL, precision INTEGER NOT NULL, "
    "message BLOB NOT NULL)",
    "CREATE TABLE IF NOT EXISTS jobs (id TEXT NOT NULL UNIQUE, finished_at INTEGER NOT NULL, "
    "message BLOB NOT NULL)",
    "CREATE INDEX IF NOT EXISTS jobs_by_end ON jobs (finished_at)",
    "CREATE TABLE IF NOT EXISTS verdicts (id INTEGER PRIMARY KEY, message BLOB NOT NULL)",
    "CREATE TABLE IF NOT EXISTS accounts (uid INTEGER PRIMARY KEY, message BLOB NOT NULL)",
    "CREATE TABLE IF NOT EXISTS named_values (name TEXT PRIMARY KEY, value BLOB NOT NULL)",
};

}  // namespace

int version_of(Database& database) {
  return parse_number<int>(database.run("PRAGMA user_version").at(0)).value_or(0);
}

void make_tables(Database& database) {
  for (const char* statement : schema) database.run(statement);
  if (version_of(database) < schema_version) {
    database.run(fmt::format("PRAGMA user_version = {}", schema_version));
  }
}

bool has_all_tables(Database& database) {
  const auto stored = database.run("SELECT sql FROM sqlite_schema");
  return std::ranges::all_of(schema, [&](std::string statement) {
    constexpr std::string_view condition = "IF NOT EXISTS ";  // SQLite does not store it.
    return std::ranges::count(stored,
                              statement.erase(statement.find(condition), condition.size())) > 0;
  });
}

}  // namespace preheat::daemon
