#include "daemon/cache/agent/agent.h"

#include "common/error.h"
#include "common/text.h"
#include "daemon/cache/agent/eviction.h"
#include "daemon/cache/agent/job_directories.h"
#include "daemon/cache/agent/view_claims.h"
#include "daemon/cache/model/eviction_plan.h"
#include "daemon/cache/model/layout.h"

namespace preheat::daemon::cache {
namespace {

using namespace std::chrono_literals;
using internal::AgentReply;
using internal::AgentRequest;

/// The tools whose cache is empty for this driver and not for another.
std::set<std::string> tools_with_new_driver(const AgentState& state,
                                            std::set<std::string> elsewhere) {
  std::set<std::string> here;
  for (const auto& [key, record] : state.cache.ledger().records()) {
    if (record.shape.content_files == 0 || !record.shape.tool->row().per_driver()) continue;
    (state.tool_set.is_current(key) ? here : elsewhere).insert(record.shape.tool->name());
  }
  std::erase_if(elsewhere, [&](const std::string& tool) { return here.contains(tool); });
  return elsewhere;
}

void report_trim(const std::optional<v1::Footprint>& freed, AgentReply& reply) {
  reply.set_in_use(!freed);
  if (freed) *reply.mutable_freed() = *freed;
}

Deadline time_at(std::int64_t nanoseconds) {
  return Deadline(std::chrono::nanoseconds(nanoseconds));
}

}  // namespace

Agent::Agent(internal::AgentSetup setup, Send send, WorkerSpawner* spawner)
    : setup_(std::move(setup)),
      send_(std::move(send)),
      state_(setup_, barrier_),
      loop_([this](const std::exception& error) { send_error(0, error); }),
      reporter_(loop_, [this] { report(); }),
      saving_watch_(loop_, state_, [this](const std::exception& error) { send_error(0, error); }) {
  for (const auto& id : setup_.running_jobs()) barrier_.add_running(id);
  const auto on_error = [this](const std::exception& error) { send_error(0, error); };
  if (!setup_.gpu_files().empty()) gpu_watch_.emplace(loop_, state_, on_error);
  if (spawner != nullptr) {
    sharing_.emplace(
        loop_, state_, *spawner, [this] { note_change(200ms); }, on_error);
  }
  loop_.post([this] { load(); });
}

void Agent::accept(const AgentRequest& request) {
  make_private_directory(setup_.directory());
  try {
    if (request.has_start_job()) hold_job(request.id(), request.start_job());
  } catch (const std::exception& error) {
    barrier_.remove(request.start_job().job_id());
    return send_error(request.id(), error);
  }
  loop_.post([this, request] { handle(request); });
}

void Agent::hold_job(std::uint64_t request_id, const AgentRequest::StartJob& job) {
  const auto& id = job.job_id();
  const ViewClaims claims(setup_.directory(), job.platform().name());
  barrier_.hold(id, time_at(job.reply_by_nanoseconds()), [this, request_id, claims, id] {
    claims.give_own_view(id);  // Unless it has a role by now.
    const bool is_holder = claims.role_of(id) == ViewClaims::Role::holder;
    AgentReply reply;
    reply.set_id(request_id);
    for (const auto& tool : setup_.tools()) {
      if ((tool.has_rank_bound() && !is_holder) || tool_problems_.lock()->contains(tool.name())) {
        reply.add_private_tools(tool.name());
      }
    }
    send_(reply);
  });
  *tool_problems_.lock() = make_job_directories(setup_, job.platform(), id);
  claims.claim(id);
}

void Agent::save() {
  loop_.call([this] {
    if (!load_failure_.empty()) return;
    state_.catch_up();
    state_.cache.save();
  });
}

void Agent::load() {
  const auto& resumed = setup_.running_jobs();
  for (const auto& id : resumed) {
    auto& job = state_.jobs.add(id, setup_.platform().name());
    job.activity.set_counts_incomplete(true);  // Nobody saw its reads for a while.
    saving_watch_.start_job(id, job);
  }
  try {
    state_.cache.load({resumed.begin(), resumed.end()});
  } catch (const std::exception& error) {
    load_failure_ = error.what();
    throw;
  }
  for (const auto& id : resumed) state_.isolation.resume_job(id, setup_.platform().name());
  state_.catch_up();
  sweep();
  next_report_ = after(1s);
  loop_.watch(state_.cache.watcher().descriptor(), [this] {
    state_.catch_up();
    note_change();
  });
}

void Agent::sweep() {
  const auto& watcher = state_.cache.watcher();
  for (const auto& platform : watcher.directories_in("")) {
    for (const auto& directory : watcher.directories_in(platform)) {
      const std::string id(parse_job_path(directory).job_id);
      const bool is_next =
          id == ViewClaims::next_job && platform == state_.tool_set.platform().name() &&
          ViewClaims(state_.cache.root(), platform).role_of(id) != ViewClaims::Role::own_view;
      if (!id.empty() && !is_next && !barrier_.knows(id)) state_.cache.remove_tree(directory);
    }
    remove_stale_job_links(state_.cache.root(), platform);
  }
  state_.cache.sweep_private_directory();
  state_.cache.empty_trash();
}

void Agent::handle(const AgentRequest& request) {
  state_.allowance = request.allowance();
  if (sharing_) sharing_->pause(request.sharing_paused());
  if (!load_failure_.empty()) {
    if (request.has_start_job())
      return barrier_.release(request.start_job().job_id(), Clock::now());
    barrier_.remove(request.finish_job());
    return send_error(request.id(), Error(Fault::unavailable, load_failure_));
  }
  note_change();
  // The barrier sends this reply, also when something fails here.
  if (request.has_start_job()) return start_job(request.start_job());
  AgentReply reply;
  reply.set_id(request.id());
  try {
    state_.catch_up();
    dispatch(request, reply);
  } catch (const std::exception& error) {
    send_error(request.id(), error);
  }
  if (request.has_finish_job()) {
    sweep();
    trim_cache(state_);
    note_change(200ms);
  }
  if (sharing_ && (request.has_finish_job() || request.has_refresh())) sharing_->publish_soon();
}

void Agent::dispatch(const AgentRequest& request, AgentReply& reply) {
  switch (request.command_case()) {
    case AgentRequest::kDescribeJob: describe_job(request.describe_job(), reply); break;
    case AgentRequest::kFinishJob: finish_job(request.finish_job(), reply); break;
    case AgentRequest::kPrune:
      report_trim(trim_cache(state_, request.prune().unused_seconds()), reply);
      break;
    case AgentRequest::kRefresh: report_trim(trim_cache(state_), reply); break;
    case AgentRequest::kClear: return clear(reply, std::nullopt);
    case AgentRequest::kClearTool: return clear(reply, request.clear_tool());
    case AgentRequest::kSync: return sync(reply, "");
    case AgentRequest::kStartJob:
    case AgentRequest::COMMAND_NOT_SET:
      fail(Fault::unavailable, "the cache agent is of another release; restart preheatd");
  }
  send(reply);
}

void Agent::start_job(const AgentRequest::StartJob& request) {
  const auto& id = request.job_id();
  if (!barrier_.knows(id)) return;
  state_.catch_up();
  state_.tool_set.set_platform(request.platform());
  auto& job = state_.jobs.add(id, request.platform().name());
  job.losses_at_start = state_.cache.watcher().losses();
  if (barrier_.released_at(id))
    job.activity.set_counts_incomplete(true);  // The scan took too long.
  state_.cache.ledger().begin_job(id);
  trim_cache(state_);
  state_.isolation.start_job(id, job.platform);
  job.restore_began_at = Clock::now();
  if (!sharing_) return release_job(id, true);
  sharing_->restore(time_at(request.restore_until_nanoseconds()),
                    [this, id](bool complete) { release_job(id, complete); });
}

void Agent::release_job(const std::string& id, bool restored) {
  auto* job = state_.jobs.find(id);
  if (job == nullptr) return;
  ensure_indexes(setup_, state_.tool_set.platform());
  state_.catch_up();
  barrier_.release(id, Clock::now());
  job->started_at = barrier_.released_at(id);
  job->activity.set_restore_late(!restored);
  job->tools_with_new_driver = tools_with_new_driver(
      state_, sharing_ ? sharing_->tools_of_other_drivers() : std::set<std::string>());
  saving_watch_.start_job(id, *job);
  if (gpu_watch_) gpu_watch_->start();
}

void Agent::describe_job(const std::string& id, AgentReply& reply) {
  const auto& watcher = state_.cache.watcher();
  if (watcher.has_blind_spots()) state_.cache.rescan();
  state_.catch_up();
  auto* job = state_.jobs.find(id);
  if (job == nullptr) fail(Fault::unavailable, "the cache agent does not know job {}", id);
  if (watcher.losses() > job->losses_at_start || watcher.has_blind_spots()) {
    job->activity.set_counts_incomplete(true);
  }
  const auto notes = read_notes(state_.cache.root() / notes_file(job->platform, id));
  *reply.mutable_job() = report_job(*job, state_.cache.ledger().counts_of(id), usage(), notes,
                                    state_.tool_set.tools());
  saving_watch_.describe(id, *reply.mutable_job());
  reply.set_job_name(noted_value(notes, "NAME"));
  reply.set_array_task(noted_value(notes, "ARRAY_TASK"));
  state_.isolation.describe_job(id, *reply.mutable_job());
}

void Agent::finish_job(const std::string& id, AgentReply& reply) {
  barrier_.remove(id);
  state_.isolation.flush_job(id);
  saving_watch_.settle(id);
  describe_job(id, reply);
  if (sharing_) sharing_->check_deletions();
  saving_watch_.remove_job(id);
  state_.cache.ledger().end_job(id, eviction_time(), state_.activity);
  state_.isolation.end_job(id);
  const auto& platform = state_.jobs.find(id)->platform;
  state_.cache.remove_tree(job_directory(platform, id));
  remove_stale_job_links(state_.cache.root(), platform);
  state_.jobs.remove(id);
}

void Agent::clear(AgentReply reply, const std::optional<std::string>& tool) {
  auto& ledger = state_.cache.ledger();
  tool ? ledger.clear_tool(*tool, sharing_.has_value()) : ledger.clear(sharing_.has_value());
  state_.cache.save();
  report_trim(tool ? trim_cache(state_) : trim_cache(state_, setup_.max_age_seconds()), reply);
  sync(std::move(reply), "this node is cleared, and the shared store will be once it works: ");
}

void Agent::sync(AgentReply reply, std::string error_prefix) {
  if (!sharing_) return send(std::move(reply));
  sharing_->sync(
      [this, reply = std::move(reply), prefix = std::move(error_prefix)](AgentReply result) {
        if (!result.error().empty()) result.set_error(prefix + result.error());
        result.MergeFrom(reply);
        send(std::move(result));
      });
}

v1::CacheUsage Agent::usage() {
  auto usage = measure_usage(state_.cache.ledger(), state_.tool_set);
  *usage.mutable_used() = state_.cache.watcher().used();
  for (const auto problems = tool_problems_.lock(); const auto& [tool, problem] : *problems) {
    (*usage.mutable_tool_problems())[tool] = problem;
  }
  if (sharing_) sharing_->describe(usage);
  return usage;
}

void Agent::send(AgentReply reply) {
  state_.catch_up();
  *reply.mutable_usage() = usage();
  const auto losses = state_.cache.watcher().losses();
  state_.activity.set_lost_events(losses - std::exchange(losses_reported_, losses));
  state_.activity.Swap(reply.mutable_activity());
  send_(reply);
}

void Agent::send_error(std::uint64_t id, const std::exception& error) const {
  AgentReply reply;
  reply.set_id(id);
  reply.set_error(printable(error.what()));
  send_(reply);
}

void Agent::note_change(std::optional<Clock::duration> delay) {
  reporter_.request(delay ? after(*delay) : std::max(next_report_, after(200ms)));
}

void Agent::report() {
  const auto start = Clock::now();
  AgentReply reply;
  try {
    state_.catch_up();
    state_.cache.save();
  } catch (const std::exception& error) {
    reply.set_error(printable(error.what()));
  }
  send(std::move(reply));
  // Both take longer as the caches grow, and must stay a small part of a core.
  next_report_ = after(std::max<Clock::duration>(2s, 100 * (Clock::now() - start)));
}

}  // namespace preheat::daemon::cache
