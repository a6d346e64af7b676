/// The daemon's database file, kept usable on a full disk and after damage.
#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "common/deadline.h"
#include "common/guarded.h"
#include "daemon/state/database.h"

namespace preheat::daemon {

/// A failure is logged and counted, and never thrown. Safe from any thread.
class StateFile {
 public:
  /// So many writes wait for room on the disk, not counting the vital ones.
  static constexpr std::size_t max_waiting = 2000;

  /// Throws for a directory that is unsafe or another daemon's, and for the file of a newer
  /// release, which is left as it is.
  explicit StateFile(const fs::path& directory);

  /// The first column of its rows, or nothing when it failed. It may have to wait for a repair.
  std::optional<std::vector<std::string>> run(const std::string& statement,
                                              const Database::Row& parameters = {});

  struct Write {
    std::string statement;
    /// The last is the Blob that is stored.
    Database::Row parameters;
    bool is_vital = false;
  };
  /// Writes now if it can, and else once it can, unless another with its key has come by then. It
  /// starts no repair and does not queue behind a known one, so a prolog may call it.
  void keep(const std::string& key, Write write);
  /// The Blob of the write with this key, if that is waiting; else the statement's first value.
  [[nodiscard]] std::optional<std::string> find(const std::string& key,
                                                const std::string& statement,
                                                const Database::Row& parameters);

  /// Looks for damage, repairs it, and writes what is waiting. For one thread, about once a second.
  void maintain();

  struct Health {
    std::uint64_t errors = 0;
    /// Why the last write failed. Empty once one works again.
    std::string problem;
    /// The damaged files that lie beside the database.
    std::vector<std::string> set_aside;
  };
  [[nodiscard]] Health health() const { return *health_.lock(); }
  [[nodiscard]] const fs::path& path() const { return file_; }

 private:
  // These need the lock.
  void claim();
  void open();
  void repair();
  std::optional<std::vector<std::string>> attempt(const std::string& statement,
                                                  const Database::Row& parameters);
  void write_waiting();
  void list_damaged_copies();

  void note(const std::exception& error);
  void look_for_damage();

  const fs::path file_;
  std::mutex mutex_;
  Descriptor directory_lock_;
  std::optional<Database> database_;
  /// The disk was too full to open the file for more than reading.
  bool is_frozen_ = false;
  std::atomic<bool> is_damaged_ = false;
  Deadline next_repair_;
  Guarded<std::map<std::string, Write>> waiting_;
  Guarded<Health> health_;

  /// The file's inode, size and time when it was last found sound.
  using Stamp = std::tuple<ino_t, off_t, time_t, long>;
  [[nodiscard]] std::optional<Stamp> stamp() const;
  Guarded<std::optional<Stamp>> verified_;
  /// Keeps a repair from moving the file under a look. Taken after `mutex_`.
  std::mutex looking_;
  Deadline next_look_;
};

}  // namespace preheat::daemon
