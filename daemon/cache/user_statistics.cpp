#include "daemon/cache/user_statistics.h"

#include "common/messages.h"
#include "common/saving.h"
#include "daemon/base/log.h"
#include "daemon/cache/model/footprint.h"
#include "daemon/cache/user_problems.h"

namespace preheat::daemon::cache {
namespace {

v1::StoredAccount& row_of(std::map<uid_t, v1::StoredAccount>& users, uid_t uid) {
  auto& row = users[uid];
  row.set_uid(uid);
  return row;
}

v1::UserCache describe_user(const v1::StoredAccount& stored) {
  v1::UserCache cache;
  cache.set_uid(stored.uid());
  *cache.mutable_used() = stored.usage().used();
  cache.set_unpublished_entries(stored.usage().unpublished_entries());
  cache.set_store_problem(stored.usage().store_problem());
  if (stored.last_used_at() > 0) cache.mutable_last_used_at()->set_seconds(stored.last_used_at());
  if (stored.has_estimated_saving()) *cache.mutable_estimated_saving() = stored.estimated_saving();
  std::map<std::string, v1::ToolCache> tools;
  for (const auto& tool : stored.usage().tools()) tools[tool.tool()] = tool;
  for (const auto& [name, hits] : stored.hits()) tools[name].set_hits(hits);
  for (const auto& [name, misses] : stored.misses()) tools[name].set_misses(misses);
  for (auto& [name, tool] : tools) {
    tool.set_tool(name);
    if (tool.has_entries() || tool.has_hits() || tool.has_misses()) {
      tool.set_entries(tool.entries());
      tool.set_hits(tool.hits());
      tool.set_misses(tool.misses());
    }
    *cache.add_tools() = std::move(tool);
  }
  return cache;
}

}  // namespace

UserStatistics::UserStatistics(const Config& config, State& state, const Storage& storage,
                               const JobTable& jobs)
    : config_(config), state_(state), storage_(storage), jobs_(jobs) {
  for (const auto& stored : state_.user_caches()) (*users_.lock())[stored.uid()] = stored;
}

void UserStatistics::record(uid_t uid, const internal::AgentReply& reply) {
  const auto& activity = reply.activity();
  if (!reply.has_usage() && activity.hits().empty() && activity.misses().empty()) return;
  v1::StoredAccount stored;
  bool has_new_problem = false;
  {
    const auto users = users_.lock();
    auto& user = row_of(*users, uid);
    for (const auto& [tool, hits] : activity.hits()) (*user.mutable_hits())[tool] += hits;
    for (const auto& [tool, misses] : activity.misses()) (*user.mutable_misses())[tool] += misses;
    const auto& problem = reply.usage().store_problem();
    has_new_problem = !problem.empty() && problem != user.usage().store_problem();
    if (reply.has_usage()) *user.mutable_usage() = reply.usage();
    stored = user;
  }
  if (has_new_problem) {
    log_warning("uid {}: cannot use the shared store: {}", uid, stored.usage().store_problem());
  }
  state_.save_user_cache(stored);
}

void UserStatistics::note_job_start(uid_t uid) {
  row_of(*users_.lock(), uid).set_last_used_at(timestamp_now().seconds());
}

void UserStatistics::add_saving(uid_t uid, const v1::Saving& saving) {
  v1::StoredAccount stored;
  {
    const auto users = users_.lock();
    auto& user = row_of(*users, uid);
    add_to(*user.mutable_estimated_saving(), saving);
    stored = user;
  }
  state_.save_user_cache(stored);
}

std::vector<uid_t> UserStatistics::match_directories() {
  auto present = storage_.users();
  const auto users = users_.lock();
  for (auto& [uid, user] : *users) {
    if (std::ranges::count(present, uid) == 0) user.clear_usage();
  }
  std::erase_if(present, [&](uid_t uid) { return row_of(*users, uid).has_usage(); });
  return present;
}

v1::CacheUsage UserStatistics::usage_of(uid_t uid) const {
  const auto users = users_.lock();
  return users->contains(uid) ? users->at(uid).usage() : v1::CacheUsage();
}

std::vector<uid_t> UserStatistics::users() const {
  std::vector<uid_t> uids;
  for (const auto users = users_.lock(); const auto& [uid, user] : *users) uids.push_back(uid);
  return uids;
}

v1::Footprint UserStatistics::used() const {
  v1::Footprint sum;
  for (const auto users = users_.lock(); const auto& [uid, user] : *users)
    sum = plus(sum, user.usage().used());
  return sum;
}

Quotas UserStatistics::quotas() const {
  const auto node_limit = storage_.limit(used());
  const auto users = users_.lock();
  UsageByUser usages;
  for (const auto& [uid, user] : *users) usages[uid] = &user.usage();
  return {usages, footprint(config_.cache.max_size_per_user, config_.cache.max_files_per_user),
          node_limit};
}

std::vector<v1::UserCache> UserStatistics::describe() const {
  auto running = jobs_.cache_users();
  std::vector<v1::UserCache> caches;
  for (const auto users = users_.lock(); const auto& [uid, user] : *users) {
    caches.emplace_back(describe_user(user)).set_running_jobs(running[uid]);
  }
  return caches;
}

std::vector<std::string> UserStatistics::problems(std::optional<uid_t> only) const {
  constexpr std::size_t longest = 10;
  const auto allowances = quotas();
  const auto running = jobs_.cache_users();
  std::vector<std::string> lines;
  for (const auto users = users_.lock(); const auto& [uid, user] : *users) {
    if (only && uid != *only) continue;
    for (const auto& problem :
         user_problems(user.usage(), allowances.allowance(uid), running.contains(uid))) {
      lines.push_back(fmt::format("uid {}: {}", uid, problem));
    }
  }
  if (const auto count = lines.size(); count > longest) {
    lines.resize(longest);
    lines.push_back(fmt::format("and {} more with users' caches", count - longest));
  }
  return lines;
}

}  // namespace preheat::daemon::cache
