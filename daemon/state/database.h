/// A thin owner of an SQLite connection.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "common/error.h"
#include "common/file.h"

struct sqlite3;

namespace preheat::daemon {

/// The file is not a database any more, as opposed to being full or locked.
class DamagedDatabase : public Error {
 public:
  explicit DamagedDatabase(const std::string& message) : Error(Fault::unavailable, message) {}
};

class Database {
 public:
  struct Blob {
    std::string bytes;
  };
  using Value = std::variant<std::int64_t, std::string, Blob>;
  using Row = std::vector<Value>;

  enum class Access {
    /// Makes the file if it is missing.
    create,
    existing,
    /// Reads the file alone, without its log and without making any other.
    frozen,
  };

  explicit Database(const fs::path& file, Access access = Access::create);

  /// Runs one statement, and returns the first column of its rows as text or bytes.
  std::vector<std::string> run(const std::string& statement, const Row& parameters = {});
  /// The same, with whole rows.
  std::vector<Row> rows(const std::string& statement, const Row& parameters = {});
  /// Reads every page, and throws DamagedDatabase for a bad one.
  void verify();

 private:
  void check(int status) const;

  fs::path file_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_;
};

}  // namespace preheat::daemon
