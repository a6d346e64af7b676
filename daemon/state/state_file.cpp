#include "daemon/state/state_file.h"

#include <sys/stat.h>

#include "common/run_directory.h"
#include "common/text.h"
#include "daemon/base/free_space.h"
#include "daemon/base/log.h"
#include "daemon/state/directory_lock.h"
#include "daemon/state/repair.h"
#include "daemon/state/schema.h"

namespace preheat::daemon {
namespace {

/// Keeps work that grows with the file to a small part of a core, however often it is called for.
Deadline after_a_rest(Clock::time_point start, int times_as_long) {
  return after(times_as_long * (Clock::now() - start));
}

void require_known_format(Database& database, const fs::path& file) {
  if (const int version = version_of(database); version > schema_version) {
    fail(Fault::bad_input, "{} has format {} and this preheatd knows {}; upgrade, or move it away",
         file.string(), version, schema_version);
  }
}

/// Alone, a connection needs no file for shared memory, but nobody else can look in.
Database open_for_writing(const fs::path& file, bool alone) {
  Database database(file);
  if (alone) database.run("PRAGMA locking_mode = EXCLUSIVE");
  require_known_format(database, file);
  database.verify();
  // A commit then survives kill -9 at once, and a power cut after the next checkpoint.
  database.run("PRAGMA journal_mode = WAL");
  database.run("PRAGMA synchronous = NORMAL");
  make_tables(database);
  if (!has_all_tables(database)) {
    throw DamagedDatabase(fmt::format("{}: the list of tables is damaged", file.string()));
  }
  return database;
}

}  // namespace

StateFile::StateFile(const fs::path& directory) : file_(directory / "preheat.db") {
  list_damaged_copies();
  try {
    open();
  } catch (const Error& error) {
    const bool lacks_room = !directory_lock_ && is_full(directory) &&
                            dynamic_cast<const DirectoryTaken*>(&error) == nullptr &&
                            why_directory_is_unsafe(directory).empty();
    if (!lacks_room && (!directory_lock_ || error.fault() == Fault::bad_input)) throw;
    note(error);
    if (is_damaged_) repair();
  }
}

void StateFile::claim() {
  if (is_held(directory_lock_)) return;
  make_own_directory(file_.parent_path(), 0700);
  directory_lock_ = lock_directory(file_.parent_path(), "state");
}

/// On a full disk it settles for less: a daemon that started without reading its baselines and
/// switches would overwrite them later.
void StateFile::open() {
  database_.reset();
  is_frozen_ = false;
  claim();
  for (const bool alone : {false, true}) {
    try {
      database_.emplace(open_for_writing(file_, alone));
      *verified_.lock() = stamp();
      return;
    } catch (const DamagedDatabase&) {
      throw;
    } catch (const Error& error) {
      if (error.fault() == Fault::bad_input) throw;
      if (!alone) continue;
      if (stamp()) {
        Database frozen(file_, Database::Access::frozen);
        require_known_format(frozen, file_);
        if (version_of(frozen) > 0) database_.emplace(std::move(frozen));
        is_frozen_ = true;
      }
      throw;
    }
  }
}

void StateFile::repair() {
  const auto start = Clock::now();
  if (start < next_repair_) return;
  const std::scoped_lock lock(looking_);
  try {
    claim();
    const auto [aside, rescued_rows] = repair_database(file_, database_);
    is_damaged_ = false;
    list_damaged_copies();
    log_warning("the database is repaired, with {} rescued{}", counted(rescued_rows, "row"),
                aside.empty() ? "" : "; the damaged file is now " + aside.string());
    open();
    health_.lock()->problem.clear();
  } catch (const std::exception& error) {
    note(Error(Fault::unavailable, fmt::format("cannot repair the database: {}", error.what())));
    next_repair_ = after_a_rest(start, 20);
  }
}

void StateFile::list_damaged_copies() {
  auto names = damaged_copies_of(file_);
  health_.lock()->set_aside = std::move(names);
}

void StateFile::note(const std::exception& error) {
  if (dynamic_cast<const DamagedDatabase*>(&error) != nullptr) is_damaged_ = true;
  const auto directory = file_.parent_path();
  // SQLite has several ways to say so, and the log should have one line.
  const auto problem = is_full(directory)
                           ? fmt::format("the disk of {} is full", directory.string())
                           : printable(error.what());
  const auto health = health_.lock();
  ++health->errors;
  if (std::exchange(health->problem, problem) != problem) {
    log_warning("history is not being stored: {}", problem);
  }
}

std::optional<std::vector<std::string>> StateFile::attempt(const std::string& statement,
                                                           const Database::Row& parameters) {
  const bool reads = statement.starts_with("SELECT");
  // What cannot be repaired yet may still be read in part.
  if (is_damaged_ && (!reads || !database_)) return std::nullopt;
  try {
    if (!database_ || (is_frozen_ && !reads)) open();
    auto rows = database_->run(statement, parameters);
    if (statement.starts_with("INSERT") && !std::exchange(health_.lock()->problem, "").empty()) {
      log_info("history is being stored again");
    }
    return rows;
  } catch (const Error& error) {
    note(error);
    return std::nullopt;
  }
}

std::optional<std::vector<std::string>> StateFile::run(const std::string& statement,
                                                       const Database::Row& parameters) {
  const std::scoped_lock lock(mutex_);
  auto rows = attempt(statement, parameters);
  if (rows || !is_damaged_) return rows;
  repair();
  return attempt(statement, parameters);
}

void StateFile::keep(const std::string& key, Write write) {
  if (const auto waiting = waiting_.lock();
      write.is_vital || waiting->size() < max_waiting || waiting->contains(key)) {
    waiting->insert_or_assign(key, std::move(write));
  }
  if (is_damaged_) return;
  const std::scoped_lock lock(mutex_);
  write_waiting();
}

void StateFile::write_waiting() {
  auto writes = std::exchange(*waiting_.lock(), {});
  for (auto write = writes.begin(); write != writes.end(); write = writes.erase(write)) {
    if (!attempt(write->second.statement, write->second.parameters)) break;
  }
  waiting_.lock()->merge(writes);  // Those that came meanwhile win.
}

std::optional<std::string> StateFile::find(const std::string& key, const std::string& statement,
                                           const Database::Row& parameters) {
  {
    const std::scoped_lock lock(mutex_);  // Or else it might be on its way back to the others.
    if (const auto waiting = waiting_.lock(); waiting->contains(key)) {
      return std::get<Database::Blob>(waiting->at(key).parameters.back()).bytes;
    }
  }
  auto rows = run(statement, parameters);
  if (!rows || rows->empty()) return std::nullopt;
  return std::move(rows->front());
}

std::optional<StateFile::Stamp> StateFile::stamp() const {
  struct stat facts {};
  if (stat(file_.c_str(), &facts) != 0) return std::nullopt;
  return Stamp(facts.st_ino, facts.st_size, facts.st_mtim.tv_sec, facts.st_mtim.tv_nsec);
}

/// Our own connection reads from its cache, and would not notice until the next start, when that
/// last good copy is gone. So another one looks whenever the file has changed.
void StateFile::look_for_damage() {
  const std::scoped_lock lock(looking_);
  const auto start = Clock::now();
  if (start < next_look_ || is_damaged_) return;
  const auto before = *verified_.lock();
  const auto now = stamp();
  if (!before || now == before) return;
  try {
    if (!now) throw DamagedDatabase(fmt::format("{} is gone", file_.string()));
    if (std::get<0>(*now) != std::get<0>(*before)) {
      throw DamagedDatabase(fmt::format("{} was replaced", file_.string()));
    }
    Database other(file_, Database::Access::existing);
    if (version_of(other) == 0) throw DamagedDatabase(fmt::format("{} is empty", file_.string()));
    other.verify();
  } catch (const DamagedDatabase& error) {
    note(error);
  } catch (const Error&) {
    // It is locked or the disk is full, which a write will tell.
  }
  *verified_.lock() = now;
  next_look_ = after_a_rest(start, 100);
}

void StateFile::maintain() {
  look_for_damage();
  const std::scoped_lock lock(mutex_);
  if (!health().set_aside.empty()) list_damaged_copies();
  if (is_damaged_) repair();
  write_waiting();
}

}  // namespace preheat::daemon
