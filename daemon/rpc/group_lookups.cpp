#include "daemon/rpc/group_lookups.h"

#include "common/error.h"
#include "daemon/metrics/refusals.h"

namespace preheat::daemon::rpc {

GroupLookups::Groups GroupLookups::groups_of(uid_t uid) {
  const auto lookup = join(uid);
  const auto& result = lookup.get();
  if (result.error) {
    fail(Fault::unavailable,
         "cannot look up the groups of uid {}: {}; check the node's directory service, or call "
         "as root",
         uid, *result.error);
  }
  return result.groups;
}

std::shared_future<GroupLookups::Result> GroupLookups::join(uid_t uid) {
  const auto lookups = lookups_.lock();
  std::erase_if(*lookups,
                [now = now_()](const auto& each) { return each.second.expires_at <= now; });
  const auto own = lookups->find(uid);
  if (own != lookups->end() && own->second.waiting_calls == 0) return own->second.result;

  int waiting_calls = 0;
  for (const auto& [user, lookup] : *lookups) waiting_calls += lookup.waiting_calls;
  if (waiting_calls >= max_waiting_calls ||
      (own != lookups->end() && own->second.waiting_calls >= max_waiting_calls_per_user)) {
    ++refusals.calls;
    fail(Fault::busy, "too many calls are waiting for the node's directory service; try again");
  }
  auto& lookup = (*lookups)[uid];
  if (++lookup.waiting_calls == 1) {
    lookup.result = std::async(std::launch::deferred, [this, uid] { return run(uid); });
  }
  return lookup.result;
}

GroupLookups::Result GroupLookups::run(uid_t uid) {
  Result result;
  try {
    result.groups = look_up_(uid);
  } catch (const std::exception& error) {
    result.error = error.what();
  }
  const auto lookups = lookups_.lock();
  auto& lookup = lookups->at(uid);
  lookup.expires_at = now_() + (result.error ? failure_lifetime : success_lifetime);
  lookup.waiting_calls = 0;
  return result;
}

}  // namespace preheat::daemon::rpc
