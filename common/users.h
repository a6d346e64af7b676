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
/// A name or a number, as typed. Throws Fault::bad_input for an unknown name. Has a deadline.
[[nodiscard]] uid_t parse_user(std::string_view text);
/// For a command's output: the number, for a user without a name. Has a deadline, and once a
/// look-up has missed it, makes no more. The process remembers each answer.
[[nodiscard]] std::string user_name(uid_t uid);
/// The same in a sentence: "alice" or "uid 1000".
[[nodiscard]] std::string describe_user(uid_t uid);
[[nodiscard]] std::optional<gid_t> find_group(const std::string& name);
/// None for an unknown user.
[[nodiscard]] std::vector<gid_t> groups_of(uid_t uid);

/// Gives up root for good, and looks nothing up. Afterwards the user can signal this process, but
/// not trace it. Does nothing in a process that has this uid already.
void become_user(uid_t uid, gid_t gid, std::span<const gid_t> groups);

}  // namespace preheat
