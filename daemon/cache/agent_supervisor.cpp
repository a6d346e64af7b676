#include "daemon/cache/agent_supervisor.h"

#include "common/feature_switches.h"
#include "daemon/base/log.h"
#include "daemon/cache/model/footprint.h"
#include "daemon/cache/sanitize.h"

namespace preheat::daemon::cache {
namespace {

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

}  // namespace

AgentSupervisor::AgentSupervisor(const Config& config, State& state, Storage& storage,
                                 const InventoryMonitor& inventory, JobTable& jobs,
                                 UserStatistics& statistics, CacheCounters& counters)
    : config_(config),
      state_(state),
      storage_(storage),
      inventory_(inventory),
      jobs_(jobs),
      statistics_(statistics),
      counters_(counters) {}

AgentSupervisor::~AgentSupervisor() {
  for (const auto slots = slots_.lock(); auto& [uid, slot] : *slots) dismiss(*slot.lock());
  const auto deadline = after(500ms);  // Jobs wait meanwhile, and a user can stop their agent.
  for (const auto& [agent, kill_at] : std::exchange(*leaving_.lock(), {})) {
    while (!agent->is_gone() && Clock::now() < deadline) std::this_thread::sleep_for(2ms);
  }
}

Guarded<AgentSupervisor::Slot>& AgentSupervisor::slot_of(uid_t uid) {
  return (*slots_.lock())[uid];
}

bool AgentSupervisor::is_sharing_paused() const {
  return FeatureSwitches(config_.run_dir).is_off(Feature::sharing);
}

void AgentSupervisor::dismiss(Slot& slot) {
  if (!slot.agent) return;
  slot.agent->dismiss();
  leaving_.lock()->push_back({std::exchange(slot.agent, nullptr), after(3s)});
}

void AgentSupervisor::dismiss(uid_t uid) { dismiss(*slot_of(uid).lock()); }

internal::AgentSetup AgentSupervisor::setup_for(uid_t uid, Slot& slot) {
  const auto inventory = inventory_.current();
  if (!inventory.platform) throw Unmanaged("no_inventory", "the node's devices are not known yet");
  auto setup = setup_from(config_);
  setup.set_uid(uid);
  setup.set_max_age_seconds(state_.stretch(config_.cache.max_age).count());
  setup.set_evict_unused_seconds(state_.stretch(config_.cache.evict_unused_after).count());
  setup.set_store_hung(statistics_.usage_of(uid).store_hung());
  *setup.mutable_platform() = *inventory.platform;
  const auto has_caches = [&](const JobRow& job) {
    return job.uid() == uid && job.caches != JobRow::Caches::none;
  };
  for (const auto& job : jobs_.select(has_caches)) {
    slot.gid = job.record.gid();
    if (job.caches == JobRow::Caches::in_use) setup.add_running_jobs(job.id());
  }
  if (slot.gid) setup.set_gid(*slot.gid);
  if (!inventory.gpus.empty()) {
    // Tools that only list GPUs open other files than these.
    setup.add_gpu_files("/dev/nvidia-uvm");
    setup.add_gpu_files("/dev/kfd");
  }
  return setup;
}

std::shared_ptr<AgentLink> AgentSupervisor::agent_for(uid_t uid, internal::AgentRequest& request) {
  *request.mutable_allowance() = statistics_.quotas().allowance(uid);
  request.set_sharing_paused(is_sharing_paused());
  const auto slot = slot_of(uid).lock();
  const auto directory = storage_.make_user_directory(uid);
  slot->history.last_call = Clock::now();
  slot->history.knows_sharing_paused = request.sharing_paused();
  if (!slot->agent || slot->agent->is_gone() || slot->directory_inode != directory.inode) {
    dismiss(*slot);
    auto setup = setup_for(uid, *slot);
    setup.set_directory(directory.path);
    *setup.mutable_allowance() = request.allowance();
    slot->agent = std::make_shared<AgentLink>(
        setup, [this, uid](internal::AgentReply& reply) { receive(uid, reply); });
    slot->directory_inode = directory.inode;
  }
  // Under the slot's lock, so that this agent's successor is told of the job.
  if (request.has_start_job()) {
    jobs_.update(request.start_job().job_id(),
                 [](JobRow& job) { job.caches = JobRow::Caches::in_use; });
  }
  return slot->agent;
}

internal::AgentReply AgentSupervisor::call(uid_t uid, internal::AgentRequest request,
                                           Deadline deadline,
                                           const std::function<bool()>& give_up) {
  const auto agent = agent_for(uid, request);
  return agent->call(std::move(request), deadline, give_up);
}

void AgentSupervisor::receive(uid_t uid, internal::AgentReply& reply) {
  sanitize(reply, config_.cache.tools);
  counters_.count(reply.activity());
  if (reply.id() == 0 && !reply.error().empty()) log_warning("uid {}: {}", uid, reply.error());
  statistics_.record(uid, reply);
}

void AgentSupervisor::refresh(uid_t uid) {
  try {
    internal::AgentRequest request;
    request.mutable_refresh();
    const auto agent = agent_for(uid, request);
    agent->tell(request);
  } catch (const std::exception& error) {
    log_warning("uid {}: cannot start a cache agent: {}", uid, error.what());
  }
}

void AgentSupervisor::maintain() {
  if (!storage_.is_placed()) return;
  if (Clock::now() >= next_match_) {
    for (const uid_t uid : statistics_.match_directories())
      slot_of(uid).lock()->history.usage_unknown = true;
    next_match_ = after(1min);
  }
  const auto quotas = statistics_.quotas();
  const auto busy_users = jobs_.cache_users();
  const bool sharing_paused = is_sharing_paused();
  auto users = statistics_.users();
  for (const auto& [uid, count] : busy_users) {
    if (std::ranges::count(users, uid) == 0) users.push_back(uid);
  }
  int starts_left = 4;
  for (const uid_t uid : users) {
    AgentFacts facts{.usage = statistics_.usage_of(uid),
                     .allowance = quotas.allowance(uid),
                     .has_jobs = busy_users.contains(uid),
                     .sharing_paused = sharing_paused,
                     .publish_interval = config_.sharing.publish_interval};
    bool refreshes = false;
    {
      const auto slot = slot_of(uid).lock();
      if (slot->agent && slot->agent->is_gone()) dismiss(*slot);
      facts.has_agent = slot->agent != nullptr;
      refreshes =
          (facts.has_agent || starts_left > 0) && slot->history.take_refresh(facts, Clock::now());
      const bool in_call = slot->agent.use_count() > 1;
      if (!refreshes && !in_call && slot->history.is_idle(facts, Clock::now())) dismiss(*slot);
    }
    if (refreshes && !facts.has_agent) --starts_left;
    if (refreshes) refresh(uid);
  }
  reap();
}

void AgentSupervisor::reap() {
  std::vector<std::shared_ptr<AgentLink>> ended;  // Killed once the lock is released.
  std::erase_if(*leaving_.lock(), [&](const Leaving& leaving) {
    const bool is_over = leaving.agent->is_gone() || Clock::now() >= leaving.kill_at;
    if (is_over) ended.push_back(leaving.agent);
    return is_over;
  });
}

bool AgentSupervisor::is_quiet() {
  const bool sharing_paused = is_sharing_paused();
  return jobs_.cache_users().empty() && std::ranges::none_of(statistics_.users(), [&](uid_t uid) {
           return has_work({.usage = statistics_.usage_of(uid),
                            .has_agent = slot_of(uid).lock()->agent != nullptr,
                            .sharing_paused = sharing_paused});
         });
}

}  // namespace preheat::daemon::cache
