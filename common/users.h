/// Looks users and groups up, and becomes a user. A look-up may ask a directory server, and so may
/// hang.
#pragma once

#include <sys/types.h>

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace preheat {

struct User {
  uid_t uid = 0;
  gid_t gid = 0;
  std::string name;
  std::string home;
};

[[nodiscard]] std::optional<User> find_user(uid_t uid);
[[nodiscard]] std::optional<User> find_user(const std::string& name);
/// A name or a number, as typed. Throws Fault::bad_input for an unknown name.
[[nodiscard]] uid_t parse_user(std::string_view text);
/// The number, for a user without a name.
[[nodiscard]] std::string user_name(uid_t uid);
[[nodiscard]] std::optional<gid_t> find_group(const std::string& name);
/// None for an unknown user.
[[nodiscard]] std::vector<gid_t> groups_of(uid_t uid);

/// Gives up root for good, and looks nothing up. Afterwards the user can signal this process, but
/// not trace it. Does nothing in a process that has this uid already.
void become_user(uid_t uid, gid_t gid, std::span<const gid_t> groups);

}  // namespace preheat
