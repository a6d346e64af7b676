#include "common/users.h"

#include <grp.h>
#include <pwd.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <cerrno>
#include <map>
#include <vector>

#include "common/abandonable.h"
#include "common/error.h"
#include "common/guarded.h"
#include "common/text.h"

namespace preheat {
namespace {

using namespace std::chrono_literals;

/// Calls one of the get*_r functions with a buffer that is large enough for its result.
template <typename Record, typename Key, typename Convert>
auto look_up(int (*function)(Key, Record*, char*, std::size_t, Record**), Key key, Convert convert)
    -> std::optional<decltype(convert(Record{}))> {
  for (std::vector<char> buffer(4096);; buffer.resize(4 * buffer.size())) {
    Record record{};
    Record* found = nullptr;
    if (function(key, &record, buffer.data(), buffer.size(), &found) == ERANGE) continue;
    if (found == nullptr) return std::nullopt;
    return convert(record);
  }
}

User to_user(const passwd& record) {
  return {record.pw_uid, record.pw_gid, record.pw_name, record.pw_dir};
}

}  // namespace

std::optional<User> find_user(uid_t uid) { return look_up(getpwuid_r, uid, to_user); }

std::optional<User> find_user(const std::string& name) {
  return look_up(getpwnam_r, name.c_str(), to_user);
}

uid_t parse_user(std::string_view text) {
  if (const auto uid = parse_number<uid_t>(trim(text))) return *uid;
  const auto user =
      call_or_abandon(after(10s), [name = std::string(trim(text))] { return find_user(name); });
  if (!user) {
    fail(Fault::unavailable, "the name service timed out for \"{}\"; give the user's uid", text);
  }
  if (!*user) fail(Fault::bad_input, "there is no user \"{}\"", text);
  return (*user)->uid;
}

std::string user_name(uid_t uid) {
  struct Memory {
    std::map<uid_t, std::string> names;
    bool has_timed_out = false;
  };
  static Guarded<Memory> guarded;
  const auto memory = guarded.lock();
  const auto [known, is_new] = memory->names.try_emplace(uid, std::to_string(uid));
  if (is_new && !memory->has_timed_out) {
    const auto user = call_or_abandon(after(2s), [uid] { return find_user(uid); });
    memory->has_timed_out = !user;
    if (user && *user) known->second = printable((*user)->name);
  }
  return known->second;
}

std::string describe_user(uid_t uid) {
  auto name = user_name(uid);
  return name == std::to_string(uid) ? "uid " + name : name;
}

std::optional<gid_t> find_group(const std::string& name) {
  return look_up(getgrnam_r, name.c_str(), [](const group& record) { return record.gr_gid; });
}

std::vector<gid_t> groups_of(uid_t uid) {
  const auto user = find_user(uid);
  std::vector<gid_t> groups;
  int count = 64;
  for (bool fits = !user; !fits; groups.resize(count)) {
    groups.resize(count);
    fits = getgrouplist(user->name.c_str(), user->gid, groups.data(), &count) >= 0;
  }
  return groups;
}

void become_user(uid_t uid, gid_t gid, std::span<const gid_t> groups) {
  if (geteuid() == uid) return;
  int parent_death_signal = 0;  // A change of user clears it.
  prctl(PR_GET_PDEATHSIG, &parent_death_signal);
  // With fs.suid_dumpable = 1, a new effective uid makes the process traceable. So the saved uid,
  // which keeps the user out too, changes last.
  constexpr auto unchanged = static_cast<uid_t>(-1);
  if (setgroups(groups.size(), groups.data()) != 0 || setresgid(gid, gid, gid) != 0 ||
      setresuid(uid, uid, unchanged) != 0 || prctl(PR_SET_DUMPABLE, 0) != 0 ||
      setresuid(uid, uid, uid) != 0 || geteuid() != uid) {
    fail_errno("cannot become uid {}", uid);
  }
  prctl(PR_SET_PDEATHSIG, parent_death_signal);
}

}  // namespace preheat
