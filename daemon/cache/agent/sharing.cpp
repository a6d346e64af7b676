#include "daemon/cache/agent/sharing.h"

#include "common/digest.h"
#include "common/text.h"
#include "daemon/cache/model/publish_plan.h"

namespace preheat::daemon::cache {
namespace {

using namespace std::chrono_literals;

/// After the store has kept a job waiting for nothing, it counts as hung for this long.
constexpr auto hung_time = 1min;
constexpr auto wait_for_hung_store = 100ms;

double random_fraction() { return static_cast<double>(random_number() >> 11) * 0x1p-53; }

}  // namespace

Sharing::Sharing(EventLoop& loop, AgentState& state, WorkerSpawner& spawner,
                 std::function<void()> on_change, const EventLoop::ErrorHandler& on_error)
    : loop_(loop),
      state_(state),
      on_change_(std::move(on_change)),
      workers_tool_set_(state.tool_set),
      catalogs_(private_directory(state.setup.directory()) / "manifests"),
      access_{state.setup.sharing(), state.setup.uid(), spawner},
      deletion_watch_(state),
      restorer_(access_, on_error),
      large_restorer_(access_, on_error),
      publisher_(access_, on_error),
      large_publisher_(access_, on_error),
      publish_timer_(loop, [this] { request_publish(); }) {
  if (state.setup.store_hung()) hung_until_ = after(hung_time);
}

TransferContext Sharing::context_of(Lane& lane) {
  return {state_.setup, workers_tool_set_, StateOwner(loop_, state_), catalogs_, lane.store,
          waiting_,     deletion_watch_};
}

Sharing::Outcome Sharing::run_transfer(const char* operation,
                                       const std::function<void(Transfer&)>& work) {
  Outcome outcome;
  outcome.moved.set_operation(operation);
  const auto start = Clock::now();
  try {
    work(outcome.moved);
  } catch (const std::exception& error) {
    outcome.failure = printable(error.what());
  }
  outcome.moved.set_seconds(seconds_since(start));
  outcome.moved.set_failed(!outcome.failure.empty());
  return outcome;
}

void Sharing::record(const Outcome& outcome, Lane& lane) {
  const auto& [moved, failure] = outcome;
  auto& activity = state_.activity;
  const bool is_restore = moved.operation() == "restore";
  if (is_restore || moved.failed() || moved.bytes() > 0) *activity.add_transfers() = moved;
  activity.set_skipped_packs(activity.skipped_packs() + catalogs_.take_skipped());
  const auto abandoned = abandoned_children().ever;
  activity.set_abandoned_children(activity.abandoned_children() + abandoned -
                                  std::exchange(abandoned_reported_, abandoned));
  if (moved.operation() == "publish") published_entries_ += moved.entries();
  lane.failure = failure;
  // A store that is full can still be read, so reading it does not end a failure to write.
  store_problem_ = failure.empty() ? publish_failure() : failure;
}

void Sharing::restore(Deadline deadline, OnRestored done) {
  deletion_watch_.prepare();
  if (paused_) return done(true);
  const auto waiting = std::make_shared<OnRestored>(std::move(done));
  restore_waiters_.emplace_back([waiting](bool complete) {
    if (*waiting) std::exchange(*waiting, nullptr)(complete);
  });
  const bool is_hung = Clock::now() < hung_until_;
  loop_.post(
      [this, waiting, is_hung, before = std::weak_ptr(state_.catalog)] {
        if (!*waiting) return;
        const bool has_listed = state_.catalog != before.lock();
        if (!is_hung && !has_listed) hung_until_ = after(hung_time);
        std::exchange(*waiting, nullptr)(false);
      },
      is_hung ? std::min(deadline, after(wait_for_hung_store)) : deadline);
  request_restore();
  publish_timer_.request(after(interval() * (0.5 + random_fraction())));
}

void Sharing::request_restore() {
  restorer_.wanted = true;
  if (!restorer_.busy) start_restore();
}

void Sharing::start_restore() {
  restorer_.wanted = false;
  restored_all_ = true;
  auto waiters = std::exchange(restore_waiters_, {});
  if (paused_) {
    for (const auto& done : waiters) done(true);
    return;
  }
  restorer_.busy = true;
  on_change_();
  restorer_.thread.post([this, waiters, context = context_of(restorer_)] {
    Restored restored{.complete = true};
    const auto outcome = run_transfer("restore", [&](Transfer& moved) {
      restored = restore_entries(context, SizeClass::small, moved);
    });
    loop_.post([this, waiters, outcome, restored] {
      restorer_.busy = false;
      restored_all_ = restored.complete;
      record(outcome, restorer_);
      if (outcome.failure.empty()) hung_until_ = Deadline();
      on_change_();
      if (restorer_.wanted) start_restore();
      if (restored.large_entries_missing) return restore_large_entries(waiters);
      for (const auto& done : waiters) done(restored.complete);
    });
  });
}

void Sharing::restore_large_entries(const std::vector<OnRestored>& waiters) {
  large_restorer_.wanted = large_restorer_.busy;
  if (large_restorer_.busy) {
    // An earlier job has waited for them in vain.
    for (const auto& done : waiters) done(false);
    return;
  }
  large_restorer_.busy = true;
  large_restorer_.thread.post([this, waiters, context = context_of(large_restorer_)] {
    bool complete = true;
    const auto outcome = run_transfer("restore", [&](Transfer& moved) {
      complete = restore_entries(context, SizeClass::large, moved).complete;
    });
    loop_.post([this, waiters, outcome, complete] {
      large_restorer_.busy = false;
      restored_all_ = restored_all_ && complete;
      record(outcome, large_restorer_);
      on_change_();
      if (large_restorer_.wanted && !paused_) restore_large_entries({});
      for (const auto& done : waiters) done(restored_all_);
    });
  });
}

void Sharing::publish_soon() {
  deletion_watch_.check();
  const auto pause = interval() / 12 * random_fraction();
  publish_timer_.request(std::max(Clock::now(), earliest_publish_) +
                         std::chrono::duration_cast<Clock::duration>(pause));
}

void Sharing::sync(OnSynced done) {
  // It also gets the credit for a run that has begun.
  sync_waiters_.emplace_back([this, done = std::move(done), before = published_entries_] {
    internal::AgentReply reply;
    reply.set_published_entries(published_entries_ - before);
    reply.set_error(paused_ ? "sharing is disabled; see preheat enable" : publish_failure());
    reply.set_withheld_entries(std::ranges::count_if(
        state_.cache.ledger().records(),
        [](const auto& each) { return each.second.is_shared() && each.second.entry.withheld(); }));
    done(std::move(reply));
  });
  request_publish();
}

void Sharing::request_publish() {
  publisher_.wanted = true;
  if (!publisher_.busy) start_publish();
}

void Sharing::start_publish() {
  publisher_.wanted = false;
  auto waiters = std::exchange(sync_waiters_, {});
  state_.catch_up();
  deletion_watch_.check();
  if (paused_ || (waiters.empty() && count_unpublished() == 0)) return finish_publish(waiters);
  publisher_.busy = true;
  on_change_();
  publisher_.thread.post([this, waiters, context = context_of(publisher_)] {
    bool has_large = false;
    const auto published = run_transfer("publish", [&](Transfer& moved) {
      has_large = publish_entries(context, SizeClass::small, /*verify=*/!waiters.empty(), moved);
    });
    loop_.post([this, waiters, published, has_large] {
      publisher_.busy = false;
      earliest_publish_ = after(interval() / 6);
      record(published, publisher_);
      on_change_();
      if (published.failure.empty()) {
        large_sync_waiters_.insert(large_sync_waiters_.end(), waiters.begin(), waiters.end());
        has_large_to_publish_ = has_large_to_publish_ || has_large;
        large_publisher_.wanted = true;
        if (!large_publisher_.busy) start_large_publish();
      }
      finish_publish(published.failure.empty() ? PublishWaiters() : waiters);
      if (publisher_.wanted) start_publish();
    });
  });
}

void Sharing::start_large_publish() {
  large_publisher_.wanted = false;
  large_publisher_.busy = true;
  large_publisher_.thread.post([this, waiters = std::exchange(large_sync_waiters_, {}),
                                has_large = std::exchange(has_large_to_publish_, false),
                                context = context_of(large_publisher_)] {
    std::vector outcomes{run_transfer("publish", [&](Transfer& moved) {
      if (has_large) publish_entries(context, SizeClass::large, /*verify=*/false, moved);
    })};
    if (outcomes.front().failure.empty()) {
      outcomes.push_back(
          run_transfer("compact", [&](Transfer& moved) { compact_store(context, moved); }));
    }
    loop_.post([this, waiters, outcomes] {
      large_publisher_.busy = false;
      for (const auto& outcome : outcomes) record(outcome, large_publisher_);
      on_change_();
      if (large_publisher_.wanted) start_large_publish();
      for (const auto& done : waiters) done();
    });
  });
}

void Sharing::finish_publish(const PublishWaiters& waiters) {
  const bool has_jobs = !state_.jobs.all().empty();
  if (!has_jobs && !restored_all_) request_restore();
  if (has_jobs || count_unpublished() > 0) {
    publish_timer_.request(after(interval() * (0.5 + random_fraction())));
  }
  for (const auto& done : waiters) done();
}

std::uint64_t Sharing::count_unpublished() const {
  const auto& ledger = state_.cache.ledger();
  const auto* catalog = state_.catalog.get();
  if (catalog != nullptr && catalog->listing().generation != ledger.generation()) catalog = nullptr;
  const auto keys =
      plan_publishing(catalog, ledger, state_.tool_set, state_.setup.sharing().quota_bytes());
  return keys.size() + ledger.deletions().count_pending() + (ledger.clear_pending() ? 1 : 0);
}

void Sharing::describe(v1::CacheUsage& usage) const {
  usage.set_unpublished_entries(count_unpublished());
  usage.set_transferring(restorer_.busy || large_restorer_.busy || publisher_.busy ||
                         large_publisher_.busy || abandoned_children().still_stuck > 0);
  usage.set_store_hung(hung_until_ != Deadline());
  usage.set_store_problem(store_problem_);
  usage.set_entries_waiting_for_idle(
      std::max<std::uint64_t>(state_.entries_waiting_for_idle, waiting_.size()));
  usage.set_entries_without_room(state_.entries_without_room);
}

std::set<std::string> Sharing::tools_of_other_drivers() const {
  std::set<std::string> tools;
  if (!state_.catalog) return tools;
  for (const auto& [key, stored] : state_.catalog->winners()) {
    const auto* tool = state_.tool_set.locate(key).tool;
    if (tool != nullptr && !stored.entry().tombstone() && tool->row().per_driver() &&
        !state_.tool_set.is_current(key)) {
      tools.insert(tool->name());
    }
  }
  return tools;
}

}  // namespace preheat::daemon::cache
