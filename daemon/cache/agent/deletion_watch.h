/// Tells the user's deletions from those of a tmp cleaner or of somebody who wipes the disk.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "daemon/cache/agent/agent_state.h"

namespace preheat::daemon::cache {

/// A canary file lies beside the ledger, where a job has no reason to look. It seems decades old
/// and is never touched, so a wipe takes it, and so does a cleaner that takes any entry used since
/// it was made. A deletion is the user's if the canary is still there when the deleting has
/// stopped. For the state's thread.
class DeletionWatch {
 public:
  explicit DeletionWatch(AgentState& state);

  /// For a job's start: makes the canary if need be, and notes the tools' directories.
  void prepare();
  /// Takes in the removal of a tool's directory, which deletes all of that tool's entries, also
  /// those that have yet to be restored. Then confirms or drops what is suspected, if it can tell.
  void check();
  /// How long until check() can tell.
  [[nodiscard]] Clock::duration time_to_tell() const;

 private:
  /// Knows whether a path still leads to the same file. The descriptor keeps its inode from reuse.
  class Pin {
   public:
    Pin() = default;
    explicit Pin(fs::path path);
    [[nodiscard]] bool was_found() const { return identity_.has_value(); }
    [[nodiscard]] bool is_intact() const;

   private:
    fs::path path_;
    Descriptor file_;
    std::optional<std::pair<dev_t, ino_t>> identity_;
  };

  struct ToolDirectory {
    /// What its entries' keys start with.
    std::string prefix;
    Pin pin;
    /// For one in a job's view. It is we who remove that as a whole.
    std::optional<Pin> view;
  };

  void make_canary();
  void pin_directories(const ToolRules& tool);
  void suspect_removed_directories();

  AgentState& state_;
  const fs::path canary_path_;
  Pin canary_;
  /// By their paths, while a job is running.
  std::map<std::string, ToolDirectory> directories_;
  /// Each with a slash at its end. They wait here until there is a catalog.
  std::set<std::string> removed_;
};

}  // namespace preheat::daemon::cache
