#include "daemon/cache/agent/deletion_watch.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include "daemon/cache/agent/view_claims.h"
#include "daemon/cache/model/layout.h"

namespace preheat::daemon::cache {
namespace {

/// After so long without a deletion, a cleaner or a wipe has reached the canary too.
constexpr std::int64_t quiet_milliseconds = 1000;
/// No cleaner is taken to remove what was used this recently.
constexpr std::int64_t day_milliseconds = 24 * 3600 * 1000;

}  // namespace

DeletionWatch::Pin::Pin(fs::path path)
    : path_(std::move(path)), file_(open(path_.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC)) {
  if (struct stat held{}; file_ && fstat(file_.get(), &held) == 0)
    identity_ = {held.st_dev, held.st_ino};
}

bool DeletionWatch::Pin::is_intact() const {
  struct stat found {};
  return identity_ && lstat(path_.c_str(), &found) == 0 &&
         identity_ == std::pair(found.st_dev, found.st_ino);
}

DeletionWatch::DeletionWatch(AgentState& state)
    : state_(state),
      canary_path_(private_directory(state.setup.directory()) / "canary"),
      canary_(canary_path_) {}

void DeletionWatch::make_canary() {
  // Not empty, since some cleaners take every empty file.
  const Descriptor file(open(canary_path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  const std::array<timespec, 2> long_ago{{{1, 0}, {1, 0}}};
  if (file && ftruncate(file.get(), 1) == 0) futimens(file.get(), long_ago.data());
  canary_ = Pin(canary_path_);
}

void DeletionWatch::prepare() {
  check();
  auto& deletions = state_.cache.ledger().deletions();
  const auto now = eviction_time();
  if (deletions.canary_since() == 0) {
    deletions.set_canary_since(now - day_milliseconds);
  } else if (!canary_.is_intact() || deletions.canary_since() > now) {
    deletions.set_canary_since(now);
  }
  if (!canary_.is_intact()) make_canary();
  for (const auto& [name, tool] : state_.tool_set.tools()) {
    if (tool.row().share()) pin_directories(tool);
  }
}

void DeletionWatch::pin_directories(const ToolRules& tool) {
  const auto& root = state_.cache.root();
  const auto& platform = state_.tool_set.platform();
  const fs::path lasting = tool_directory(platform, tool.row());
  const auto add = [&](const fs::path& directory, std::optional<Pin> view) {
    if (Pin pin(root / directory); pin.was_found())
      directories_[directory] = {lasting.string() + "/", std::move(pin), std::move(view)};
  };
  add(lasting, std::nullopt);
  if (tool.rank_rules() == nullptr) return;
  for (const auto& id : state_.barrier.jobs()) {
    if (ViewClaims(root, platform.name()).role_of(id) != ViewClaims::Role::own_view) continue;
    const auto view = view_directory(platform.name(), id);
    add(view / lasting.filename(), Pin(root / view));
  }
}

void DeletionWatch::check() {
  auto& deletions = state_.cache.ledger().deletions();
  std::erase_if(directories_, [&](const auto& each) {
    const auto& [prefix, pin, view] = each.second;
    if (pin.is_intact()) return false;
    if (view && !view->is_intact()) return true;
    // Eviction removes the directory of a replaced driver.
    if (state_.tool_set.is_current(prefix)) removed_.insert(prefix);
    deletions.note_activity(eviction_time());
    return true;
  });
  if (!canary_.is_intact()) {
    deletions.drop_suspected();
    removed_.clear();
    directories_.clear();
  }
  if (state_.jobs.all().empty()) directories_.clear();
  suspect_removed_directories();
  if (time_to_tell() == Clock::duration::zero()) deletions.confirm_suspected();
}

void DeletionWatch::suspect_removed_directories() {
  if (!state_.catalog) return;
  for (const auto& directory : std::exchange(removed_, {})) {
    for (const auto& [key, stored] : state_.catalog->winners()) {
      if (!key.starts_with(directory) || stored.entry().tombstone()) continue;
      state_.cache.ledger().deletions().suspect(std::string(key), stored.entry().revision());
    }
  }
}

Clock::duration DeletionWatch::time_to_tell() const {
  const auto passed = eviction_time() - state_.cache.ledger().deletions().last_activity();
  // Far less than nothing has passed when the clock has jumped back.
  const bool is_quiet = passed >= quiet_milliseconds || passed < -2 * quiet_milliseconds;
  return std::chrono::milliseconds(is_quiet ? 0 : quiet_milliseconds - passed);
}

}  // namespace preheat::daemon::cache
