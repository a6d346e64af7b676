#include "daemon/cache/accounts.h"

#include "common/feature_switches.h"
#include "common/messages.h"
#include "daemon/base/log.h"
#include "daemon/cache/fair_share.h"
#include "daemon/cache/model/footprint.h"
#include "daemon/cache/sanitize.h"

namespace preheat::daemon {
namespace {

/// An idle keeper stays this long, so that the next job of an array need not wait for a scan.
constexpr auto keeper_linger = 15s;
constexpr auto survey_interval = 6h;

internal::AgentSetup setup_from(const Config& config) {
  internal::AgentSetup setup;
  setup.mutable_tools()->Add(config.cache.tools.begin(), config.cache.tools.end());
  auto& sharing = *setup.mutable_sharing();
  sharing.set_store(config.sharing.store);
  sharing.set_quota_bytes(config.sharing.quota);
  sharing.set_publish_interval_seconds(Seconds(config.sharing.publish_interval).count());
  sharing.set_publish_bytes_per_second(static_cast<double>(config.sharing.publish_rate));
  sharing.set_timeout_seconds(Seconds(config.sharing.timeout).count());
  return setup;
}

v1::UserCache describe_account(const v1::StoredAccount& stored) {
  v1::UserCache cache;
  cache.set_uid(stored.uid());
  *cache.mutable_used() = stored.usage().used();
  cache.set_unpublished_entries(stored.usage().unpublished_entries());
  cache.set_store_problem(stored.usage().store_problem());
  if (stored.last_used_at() > 0) cache.mutable_last_used_at()->set_seconds(stored.last_used_at());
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

Accounts::Accounts(const Config& config, State& state, Storage& storage,
                   const InventoryMonitor& inventory, CacheCounters& events)
    : config_(config), state_(state), storage_(storage), inventory_(inventory), events_(events) {
  for (auto& stored : state_.accounts()) account_of(stored.uid()).stored = stored;
}

Accounts::~Accounts() {
  std::vector<Dismissed> leaving;
  {
    const std::scoped_lock lock(mutex_);
    for (auto& [uid, account] : accounts_) dismiss(account);
    leaving.swap(dismissed_);
  }
  const auto deadline = after(500ms);  // Jobs wait meanwhile, and a user can stop their keeper.
  for (const auto& [keeper, kill_at] : leaving) {
    while (!keeper->is_gone() && Clock::now() < deadline) std::this_thread::sleep_for(2ms);
  }
}

Accounts::Account& Accounts::account_of(uid_t uid) {
  const auto [found, is_new] = accounts_.try_emplace(uid);
  if (is_new) {
    found->second.stored.set_uid(uid);
    found->second.last_survey = Clock::now();
  }
  return found->second;
}

v1::Footprint Accounts::total() const {
  v1::Footprint sum;
  for (const auto& [uid, account] : accounts_) sum = plus(sum, account.stored.usage().used());
  return sum;
}

v1::Footprint Accounts::allowance(const Account& account) const {
  return allowance(account, storage_.limit(total()));
}

v1::Footprint Accounts::allowance(const Account& account, const v1::Footprint& limit) const {
  return smaller(footprint(config_.cache.max_size_per_user, config_.cache.max_files_per_user),
                 account.squeeze.value_or(limit));
}

void Accounts::admit_job(uid_t uid, gid_t gid, const std::string& job_id) {
  storage_.require_room();
  const std::scoped_lock lock(mutex_);
  auto& account = account_of(uid);
  // Nothing is evicted under a running job, so a user who is never idle has to be made so.
  if (!account.jobs.empty() && exceeds(account.stored.usage().used(), allowance(account))) {
    throw Unmanaged("over_limit",
                    "the user's caches are over their limit, and are trimmed once the jobs that "
                    "use them have ended");
  }
  account.gid = gid;
  account.jobs.insert(job_id);
  account.new_jobs.insert(job_id);
  account.stored.set_last_used_at(timestamp_now().seconds());
}

void Accounts::resume_job(uid_t uid, gid_t gid, const std::string& job_id) {
  const std::scoped_lock lock(mutex_);
  auto& account = account_of(uid);
  account.gid = gid;
  account.jobs.insert(job_id);
}

void Accounts::release_job(uid_t uid, const std::string& job_id) {
  const std::scoped_lock lock(mutex_);
  auto& account = account_of(uid);
  account.jobs.erase(job_id);
  account.new_jobs.erase(job_id);
}

void Accounts::dismiss(Account& account) {
  if (!account.keeper) return;
  account.keeper->dismiss();
  dismissed_.push_back({std::exchange(account.keeper, nullptr), after(3s)});
}

void Accounts::dismiss_keeper(uid_t uid) {
  const std::scoped_lock lock(mutex_);
  dismiss(account_of(uid));
}

std::shared_ptr<AgentLink> Accounts::keeper_of(Account& account) {
  const uid_t uid = account.stored.uid();
  const auto directory = storage_.make_user_directory(uid);
  account.last_call = Clock::now();
  if (account.keeper && !account.keeper->is_gone() && account.directory_inode == directory.inode) {
    return account.keeper;
  }
  dismiss(account);
  const auto inventory = inventory_.current();
  if (!inventory.platform) throw Unmanaged("no_inventory", "the node's devices are not known yet");

  auto setup = setup_from(config_);
  setup.set_uid(uid);
  setup.set_max_age_seconds(state_.stretch(config_.cache.max_age).count());
  setup.set_store_hung(account.stored.usage().store_hung());
  if (account.gid) setup.set_gid(*account.gid);
  setup.set_directory(directory.path);
  *setup.mutable_platform() = *inventory.platform;
  *setup.mutable_allowance() = allowance(account);
  for (const auto& job : account.jobs) {
    if (!account.new_jobs.contains(job)) setup.add_running_jobs(job);
  }
  if (!inventory.gpus.empty()) {
    // Tools that only list GPUs open other files than these.
    setup.add_gpu_files("/dev/nvidia-uvm");
    setup.add_gpu_files("/dev/kfd");
  }
  account.keeper = std::make_shared<AgentLink>(
      setup, [this, uid](internal::AgentReply& reply) { absorb(uid, reply); });
  account.directory_inode = directory.inode;
  return account.keeper;
}

void Accounts::add_standing_orders(Account& account, internal::AgentRequest& request) {
  *request.mutable_allowance() = allowance(account);
  sharing_paused_ = FeatureSwitches(config_.run_dir).is_off(Feature::sharing);
  request.set_sharing_paused(account.knows_sharing_paused = sharing_paused_);
}

internal::AgentReply Accounts::call(uid_t uid, internal::AgentRequest request, Deadline deadline,
                                    const std::function<bool()>& give_up) {
  std::unique_lock lock(mutex_);
  auto& account = account_of(uid);
  const auto keeper = keeper_of(account);
  add_standing_orders(account, request);
  account.new_jobs.erase(request.prepare().job_id());
  lock.unlock();
  return keeper->call(std::move(request), deadline, give_up);
}

void Accounts::absorb(uid_t uid, internal::AgentReply& reply) {
  sanitize(reply, config_.cache.tools);
  const auto& activity = reply.activity();
  events_.count(activity);
  if (reply.id() == 0 && !reply.error().empty()) log_warning("uid {}: {}", uid, reply.error());
  if (!reply.has_usage() && activity.hits().empty() && activity.misses().empty()) return;

  std::unique_lock lock(mutex_);
  auto& account = account_of(uid);
  for (const auto& [tool, hits] : activity.hits()) (*account.stored.mutable_hits())[tool] += hits;
  for (const auto& [tool, misses] : activity.misses()) {
    (*account.stored.mutable_misses())[tool] += misses;
  }
  if (reply.has_usage()) {
    const auto& problem = reply.usage().store_problem();
    if (!problem.empty() && problem != account.stored.usage().store_problem()) {
      log_warning("uid {}: cannot use the shared store: {}", uid, problem);
    }
    if (reply.usage().unpublished_entries() == 0) account.failed_retries = 0;
    *account.stored.mutable_usage() = reply.usage();
  }
  const auto stored = account.stored;
  lock.unlock();
  state_.save_account(stored);
}

/// Somebody may have emptied the storage, or the database may be newer than the caches.
void Accounts::match_directories() {
  const auto users = storage_.users();
  const std::scoped_lock lock(mutex_);
  for (auto& [uid, account] : accounts_) {
    if (std::ranges::count(users, uid) == 0) account.stored.clear_usage();
  }
  for (const uid_t uid : users) {
    auto& account = account_of(uid);
    if (!account.stored.has_usage()) account.last_survey = Clock::now() - survey_interval;
  }
}

void Accounts::plan_squeeze(const v1::Footprint& limit) {
  std::map<uid_t, const v1::CacheUsage*> usages;
  for (const auto& [uid, account] : accounts_) usages[uid] = &account.stored.usage();
  const auto plan =
      exceeds(total(), limit) ? plan_shrinking(usages, limit) : std::map<uid_t, v1::Footprint>();
  for (auto& [uid, account] : accounts_) {
    const auto planned = plan.find(uid);
    account.squeeze = planned == plan.end() ? std::nullopt : std::optional(planned->second);
  }
}

bool Accounts::has_work(const Account& account) const {
  const auto& usage = account.stored.usage();
  return !account.jobs.empty() || (account.keeper && usage.transferring()) ||
         (usage.unpublished_entries() > 0 && usage.store_problem().empty() && !sharing_paused_);
}

/// A survey makes a keeper look, trim and publish.
bool Accounts::needs_survey(const Account& account, const v1::Footprint& limit) const {
  const auto waited = Clock::now() - account.last_survey;
  const auto& usage = account.stored.usage();
  const bool has_keeper = account.keeper && !account.keeper->is_gone();
  if (has_keeper && account.knows_sharing_paused != sharing_paused_) return true;
  if (!account.jobs.empty()) return !has_keeper && Clock::now() - account.last_call > 2s;
  if (!usage.ages().empty() && exceeds(usage.used(), allowance(account, limit))) return waited > 2s;
  if (usage.unpublished_entries() > 0 && !has_keeper && !sharing_paused_) {
    const auto backed_off = config_.sharing.publish_interval * (1 << account.failed_retries);
    return waited > backed_off || (usage.store_problem().empty() && account.failed_retries == 0);
  }
  return waited >= survey_interval && (!usage.ages().empty() || !account.stored.has_usage());
}

void Accounts::maintain() {
  if (!storage_.is_placed()) return;
  if (Clock::now() >= next_match_) {
    match_directories();
    next_match_ = after(1min);
  }
  std::vector<std::shared_ptr<AgentLink>> ended;  // Destroyed once the lock is released.
  const std::scoped_lock lock(mutex_);
  sharing_paused_ = FeatureSwitches(config_.run_dir).is_off(Feature::sharing);
  const auto limit = storage_.limit(total());
  plan_squeeze(limit);
  int surveys_left = 4;
  for (auto& [uid, account] : accounts_) {
    if ((account.keeper || surveys_left > 0) && needs_survey(account, limit)) {
      surveys_left -= account.keeper ? 0 : 1;
      account.last_survey = Clock::now();
      account.failed_retries = std::min(account.failed_retries + 1, 6U);
      try {
        internal::AgentRequest survey;
        survey.mutable_survey();
        add_standing_orders(account, survey);
        keeper_of(account)->tell(survey);
      } catch (const std::exception& error) {
        log_warning("uid {}: cannot start a cache keeper: {}", uid, error.what());
      }
    }
    const bool in_call = account.keeper.use_count() > 1;
    const bool lingered = Clock::now() - account.last_call > keeper_linger;
    if (account.keeper &&
        (account.keeper->is_gone() || (lingered && !in_call && !has_work(account)))) {
      dismiss(account);
    }
  }
  std::erase_if(dismissed_, [&](const Dismissed& leaving) {
    const bool over = leaving.keeper->is_gone() || Clock::now() >= leaving.kill_at;
    if (over) ended.push_back(leaving.keeper);
    return over;
  });
}

bool Accounts::is_quiet() const {
  const std::scoped_lock lock(mutex_);
  return std::ranges::none_of(accounts_, [&](const auto& each) { return has_work(each.second); });
}

std::vector<v1::UserCache> Accounts::describe() const {
  std::vector<v1::UserCache> caches;
  const std::scoped_lock lock(mutex_);
  for (const auto& [uid, account] : accounts_) {
    caches.push_back(describe_account(account.stored));
    caches.back().set_running_jobs(static_cast<std::uint32_t>(account.jobs.size()));
  }
  return caches;
}

v1::Footprint Accounts::used() const {
  const std::scoped_lock lock(mutex_);
  return total();
}

}  // namespace preheat::daemon
