#include "daemon/state/database.h"

#include <sqlite3.h>

#include "common/text.h"

namespace preheat::daemon {
namespace {

int bind(sqlite3_stmt* statement, int position, const Database::Value& parameter) {
  if (const auto* number = std::get_if<std::int64_t>(&parameter)) {
    return sqlite3_bind_int64(statement, position, *number);
  }
  // The null destructor is SQLITE_STATIC: the parameters outlive the statement.
  if (const auto* text = std::get_if<std::string>(&parameter)) {
    return sqlite3_bind_text64(statement, position, text->data(), text->size(), nullptr,
                               SQLITE_UTF8);
  }
  const auto& bytes = std::get<Database::Blob>(parameter).bytes;
  return sqlite3_bind_blob64(statement, position, bytes.data(), bytes.size(), nullptr);
}

Database::Value value_in(sqlite3_stmt* statement, int column) {
  const int type = sqlite3_column_type(statement, column);
  if (type == SQLITE_INTEGER) return std::int64_t{sqlite3_column_int64(statement, column)};
  const auto* start = static_cast<const char*>(sqlite3_column_blob(statement, column));
  std::string bytes(start == nullptr ? "" : start, sqlite3_column_bytes(statement, column));
  if (type == SQLITE_TEXT) return bytes;
  return Database::Blob{std::move(bytes)};
}

std::string text_of(Database::Value&& value) {
  if (const auto* number = std::get_if<std::int64_t>(&value)) return std::to_string(*number);
  if (auto* text = std::get_if<std::string>(&value)) return std::move(*text);
  return std::move(std::get<Database::Blob>(value).bytes);
}

std::string uri_of(const fs::path& file, Database::Access access) {
  std::string uri = "file:";
  for (const unsigned char letter : file.string()) uri += fmt::format("%{:02x}", letter);
  switch (access) {
    case Database::Access::create: return uri + "?mode=rwc";
    case Database::Access::existing: return uri + "?mode=rw";
    case Database::Access::frozen: break;
  }
  return uri + "?mode=ro&immutable=1";
}

}  // namespace

Database::Database(const fs::path& file, Access access)
    : file_(file), connection_(nullptr, sqlite3_close) {
  sqlite3* raw = nullptr;
  const int status =
      sqlite3_open_v2(uri_of(file, access).c_str(), &raw,
                      SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_URI, nullptr);
  connection_.reset(raw);
  check(status);
  sqlite3_busy_timeout(raw, 200);
}

void Database::check(int status) const {
  if (status == SQLITE_OK || status == SQLITE_ROW || status == SQLITE_DONE) return;
  const std::string_view cause = sqlite3_errmsg(connection_.get());
  const auto message = fmt::format("{}: {}", file_.string(), printable(cause));
  // A bad sector, and a wrong byte in the header, have no status of their own.
  if (status == SQLITE_CORRUPT || status == SQLITE_NOTADB || cause == "unsupported file format" ||
      sqlite3_extended_errcode(connection_.get()) == SQLITE_IOERR_READ) {
    throw DamagedDatabase(message);
  }
  throw Error(Fault::unavailable, message);
}

std::vector<Database::Row> Database::rows(const std::string& statement, const Row& parameters) {
  sqlite3_stmt* raw = nullptr;
  check(sqlite3_prepare_v2(connection_.get(), statement.c_str(), -1, &raw, nullptr));
  const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> prepared(raw, sqlite3_finalize);
  int position = 0;
  for (const auto& parameter : parameters) check(bind(raw, ++position, parameter));
  std::vector<Row> found;
  int status = SQLITE_OK;
  while ((status = sqlite3_step(raw)) == SQLITE_ROW) {
    auto& row = found.emplace_back();
    for (int column = 0; column < sqlite3_column_count(raw); ++column) {
      row.push_back(value_in(raw, column));
    }
  }
  check(status);
  return found;
}

std::vector<std::string> Database::run(const std::string& statement, const Row& parameters) {
  std::vector<std::string> column;
  for (auto& row : rows(statement, parameters)) column.push_back(text_of(std::move(row.front())));
  return column;
}

void Database::verify() {
  if (run("PRAGMA quick_check(1)").at(0) != "ok") {
    throw DamagedDatabase(fmt::format("{}: a page is damaged", file_.string()));
  }
}

}  // namespace preheat::daemon
