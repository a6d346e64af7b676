/// The tables of the daemon's database.
#pragma once

#include <array>

#include "daemon/state/database.h"

namespace preheat::daemon {

/// Kept in `PRAGMA user_version`.
inline constexpr int schema_version = 1;

inline constexpr std::array table_names{"results",  "user_results", "jobs",
                                        "verdicts", "accounts",     "named_values"};

/// 0 for an empty file.
[[nodiscard]] int version_of(Database& database);
/// Writes nothing to a database that has them all.
void make_tables(Database& database);
/// False too when a definition has changed, which SQLite takes for no damage.
[[nodiscard]] bool has_all_tables(Database& database);

}  // namespace preheat::daemon
