#include "daemon/cache/cache_commands.h"

#include "common/text.h"
#include "daemon/cache/model/footprint.h"

namespace preheat::daemon::cache {

CacheCommands::CacheCommands(AgentSupervisor& agents, const UserStatistics& statistics,
                             const Storage& storage, std::optional<uid_t> owner,
                             std::function<bool()> cancelled)
    : agents_(agents),
      statistics_(statistics),
      owner_(owner),
      users_(storage.users()),
      cancelled_(std::move(cancelled)) {
  std::erase_if(users_, [&](uid_t uid) { return owner && uid != *owner; });
}

void CacheCommands::ask_each(const internal::AgentRequest& request, Clock::duration time_limit,
                             const std::function<void(uid_t, const internal::AgentReply&)>& take) {
  std::vector<std::string> failures;
  for (const uid_t uid : users_) {
    if (cancelled_()) fail(Fault::unavailable, "cancelled");
    try {
      take(uid, agents_.call(uid, request, after(time_limit), cancelled_));
    } catch (const Error& error) {
      failures.push_back(owner_ ? error.what() : fmt::format("uid {}: {}", uid, error.what()));
    }
  }
  if (!failures.empty()) fail(Fault::unavailable, "{}", join(failures, "; "));
}

v1::ListCachesResponse CacheCommands::list() {
  // One user's figures are made fresh. Everybody's would take an agent each.
  if (owner_) {
    internal::AgentRequest request;
    request.mutable_refresh();
    try {
      ask_each(request, 3s, [](uid_t, const internal::AgentReply&) {});
    } catch (const Error&) {
      // The last report will do.
    }
  }
  v1::ListCachesResponse response;
  for (auto& cache : statistics_.describe()) {
    if (!owner_ || cache.uid() == *owner_) *response.add_caches() = std::move(cache);
  }
  return response;
}

v1::SyncCachesResponse CacheCommands::sync() {
  internal::AgentRequest request;
  request.mutable_sync();
  v1::SyncCachesResponse response;
  ask_each(request, 1h, [&](uid_t, const internal::AgentReply& reply) {
    response.set_published_entries(response.published_entries() + reply.published_entries());
    response.set_withheld_entries(response.withheld_entries() + reply.withheld_entries());
  });
  return response;
}

v1::PruneCachesResponse CacheCommands::prune(Seconds unused_for) {
  internal::AgentRequest request;
  request.mutable_prune()->set_unused_seconds(unused_for.count());
  v1::PruneCachesResponse response;
  ask_each(request, 10min, [&](uid_t uid, const internal::AgentReply& reply) {
    *response.mutable_freed() = plus(response.freed(), reply.freed());
    if (reply.in_use()) response.add_busy_uids(uid);
  });
  return response;
}

template <typename Response>
Response CacheCommands::ask_to_clear(const internal::AgentRequest& request) {
  if (!owner_) fail(Fault::bad_input, "caches are cleared for one user at a time");
  users_ = {*owner_};  // The shared store is cleared even from a node that has nothing.
  Response response;
  ask_each(request, 10min, [&](uid_t, const internal::AgentReply& reply) {
    *response.mutable_freed() = reply.freed();
    response.set_deferred(reply.in_use());
  });
  return response;
}

v1::ClearCachesResponse CacheCommands::clear() {
  internal::AgentRequest request;
  request.mutable_clear();
  return ask_to_clear<v1::ClearCachesResponse>(request);
}

v1::ClearToolCacheResponse CacheCommands::clear_tool(const std::string& name,
                                                     std::span<const internal::Tool> tools) {
  std::vector<std::string> known;
  for (const auto& tool : tools) known.push_back(tool.name());
  std::ranges::sort(known);
  internal::AgentRequest request;
  request.set_clear_tool(lower_case(trim(name)));
  if (!std::ranges::binary_search(known, request.clear_tool())) {
    fail(Fault::bad_input, "there is no tool \"{}\"; there are {}", printable(name, 40),
         join(known, ", "));
  }
  return ask_to_clear<v1::ClearToolCacheResponse>(request);
}

}  // namespace preheat::daemon::cache
