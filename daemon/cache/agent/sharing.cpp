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

Sharing::Sharing(EventLoop& loop, AgentState& state, std::function<void()> on_change,
                 const EventLoop::ErrorHandler& on_error)
    : loop_(loop),
      state_(state),
      on_change_(std::move(on_change)),
      workers_tool_set_(state.tool_set),
      catalogs_(private_directory(state.setup.directory()) / "manifests"),
      restorer_{Store(state.setup.sharing(), state.setup.uid()), EventLoop(on_error)},
      publisher_{Store(state.setup.sharing(), state.setup.uid()), EventLoop(on_error)},
      publish_timer_(loop, [this] { request_publish(); }) {
  if (state.setup.store_hung()) hung_until_ = after(hung_time);
  restorer_.thread.post([this] { restorer_.store.start_worker(); });  // It loads during the scan.
}

TransferContext Sharing::context_of(Lane& lane) {
  return {state_.setup, workers_tool_set_, StateOwner(loop_, state_), catalogs_, lane.store};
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

void Sharing::record(const Outcome& outcome) {
  const auto& [moved, failure] = outcome;
  auto& activity = state_.activity;
  const bool is_restore = moved.operation() == "restore";
  if (is_restore || moved.failed() || moved.bytes() > 0) *activity.add_transfers() = moved;
  activity.set_skipped_packs(activity.skipped_packs() + catalogs_.take_skipped());
  const auto abandoned = abandoned_children().ever;
  activity.set_abandoned_children(activity.abandoned_children() + abandoned -
                                  std::exchange(abandoned_reported_, abandoned));
  // A store that is full can still be read, so reading it does not end a failure to write.
  if (!is_restore) publish_failure_ = failure;
  store_problem_ = failure.empty() ? publish_failure_ : failure;
}

void Sharing::restore(Deadline deadline, OnRestored done) {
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
    bool complete = true;
    const auto outcome = run_transfer(
        "restore", [&](Transfer& moved) { complete = restore_entries(context, moved); });
    loop_.post([this, waiters, outcome, complete] {
      restorer_.busy = false;
      restored_all_ = complete;
      record(outcome);
      if (outcome.failure.empty()) hung_until_ = Deadline();
      on_change_();
      if (restorer_.wanted) start_restore();
      for (const auto& done : waiters) done(complete);
    });
  });
}

void Sharing::publish_soon() {
  const auto pause = interval() / 12 * random_fraction();
  publish_timer_.request(std::max(Clock::now(), earliest_publish_) +
                         std::chrono::duration_cast<Clock::duration>(pause));
}

void Sharing::sync(OnSynced done) {
  sync_waiters_.push_back(std::move(done));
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
  if (paused_ || (waiters.empty() && count_unpublished() == 0)) return finish_publish(0, waiters);
  publisher_.busy = true;
  on_change_();
  publisher_.thread.post([this, waiters, context = context_of(publisher_)] {
    const auto published = run_transfer("publish", [&](Transfer& moved) {
      publish_entries(context, /*verify=*/!waiters.empty(), moved);
    });
    loop_.post([this, published] { record(published); });
    if (published.failure.empty()) {
      const auto compacted =
          run_transfer("compact", [&](Transfer& moved) { compact_store(context, moved); });
      loop_.post([this, compacted] { record(compacted); });
    }
    loop_.post([this, waiters, entries = published.moved.entries()] {
      publisher_.busy = false;
      earliest_publish_ = after(interval() / 6);
      on_change_();
      finish_publish(entries, waiters);
    });
  });
}

void Sharing::finish_publish(std::uint64_t entries, const std::vector<OnSynced>& waiters) {
  internal::AgentReply reply;
  reply.set_published_entries(published_for_sync_ + entries);
  // A sync that came during this run also gets the credit for it.
  published_for_sync_ = sync_waiters_.empty() ? 0 : entries;
  reply.set_error(paused_ ? "sharing is disabled; see preheat enable" : publish_failure_);
  reply.set_withheld_entries(std::ranges::count_if(
      state_.cache.ledger().records(),
      [](const auto& each) { return each.second.is_shared() && each.second.entry.withheld(); }));
  const bool has_jobs = !state_.jobs.all().empty();
  if (!has_jobs && !restored_all_) request_restore();
  if (has_jobs || count_unpublished() > 0) {
    publish_timer_.request(after(interval() * (0.5 + random_fraction())));
  }
  if (publisher_.wanted) start_publish();
  for (const auto& done : waiters) done(reply);
}

std::uint64_t Sharing::count_unpublished() const {
  const auto& ledger = state_.cache.ledger();
  const auto* catalog = state_.catalog.get();
  if (catalog != nullptr && catalog->listing().generation != ledger.generation()) catalog = nullptr;
  const auto keys =
      plan_publishing(catalog, ledger, state_.tool_set, state_.setup.sharing().quota_bytes());
  return keys.size() + (ledger.clear_pending() ? 1 : 0);
}

void Sharing::describe(v1::CacheUsage& usage) const {
  usage.set_unpublished_entries(count_unpublished());
  usage.set_transferring(restorer_.busy || publisher_.busy || abandoned_children().still_stuck > 0);
  usage.set_store_hung(hung_until_ != Deadline());
  usage.set_store_problem(store_problem_);
}

std::set<std::string> Sharing::tools_of_other_drivers() const {
  std::set<std::string> tools;
  if (!state_.catalog) return tools;
  for (const auto& [key, stored] : state_.catalog->winners()) {
    const auto* tool = state_.tool_set.locate(key).tool;
    if (tool != nullptr && tool->row().per_driver() && !state_.tool_set.is_current(key)) {
      tools.insert(tool->name());
    }
  }
  return tools;
}

}  // namespace preheat::daemon::cache
