#include "daemon/rpc/account_lookups.h"

#include "common/error.h"
#include "common/text.h"
#include "daemon/metrics/refusals.h"

namespace preheat::daemon::rpc {

AccountLookups::Account AccountLookups::find(const std::string& user) {
  const auto lookup = join(user);
  const auto& result = lookup.get();
  if (result.error) {
    fail(Fault::unavailable,
         "cannot look up the groups of {} {}: {}; check the node's directory service, or call "
         "as root",
         parse_number<uid_t>(user) ? "uid" : "user", user, *result.error);
  }
  return result.account;
}

std::shared_future<AccountLookups::Result> AccountLookups::join(const std::string& user) {
  const auto lookups = lookups_.lock();
  std::erase_if(*lookups,
                [now = now_()](const auto& each) { return each.second.expires_at <= now; });
  const auto own = lookups->find(user);
  if (own != lookups->end() && own->second.waiting_calls == 0) return own->second.result;

  int waiting_calls = 0;
  for (const auto& [name, lookup] : *lookups) waiting_calls += lookup.waiting_calls;
  if (waiting_calls >= max_waiting_calls ||
      (own != lookups->end() && own->second.waiting_calls >= max_waiting_calls_per_user)) {
    ++refusals.calls;
    fail(Fault::busy, "too many calls are waiting for the node's directory service; try again");
  }
  auto& lookup = (*lookups)[user];
  if (++lookup.waiting_calls == 1) {
    lookup.result = std::async(std::launch::deferred, [this, user] { return run(user); });
  }
  return lookup.result;
}

AccountLookups::Result AccountLookups::run(const std::string& user) {
  Result result;
  try {
    result.account = look_up_(user);
  } catch (const std::exception& error) {
    result.error = error.what();
  }
  const auto lookups = lookups_.lock();
  auto& lookup = lookups->at(user);
  lookup.expires_at = now_() + (result.error ? failure_lifetime : success_lifetime);
  lookup.waiting_calls = 0;
  return result;
}

}  // namespace preheat::daemon::rpc
