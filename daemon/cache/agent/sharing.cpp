#include "daemon/cache/agent/sharing.h"

#include "common/digest.h"
#include "common/text.h"
#include "daemon/cache/agent/plans.h"

namespace preheat::daemon {
namespace {

using namespace std::chrono_literals;

constexpr auto distrust_time = 1min;

double random_fraction() { return static_cast<double>(random_number() >> 11) * 0x1p-53; }

}  // namespace

Sharing::Sharing(AgentState& state, std::function<void()> on_news)
    : state_(state),
      on_news_(std::move(on_news)),
      cataloguer_(state),
      restore_store_(state.setup.sharing(), state.setup.uid()),
      publish_store_(state.setup.sharing(), state.setup.uid()),
      restorer_([this] { return counted_run(&Sharing::run_restore); }, Deadline::max()),
      publisher_([this] { return counted_run(&Sharing::run_publish); }, Deadline::max()) {
  if (state.setup.store_hung()) distrusted_until_ = after(distrust_time);
  try {
    restore_store_.start_courier();  // It loads while the caches are scanned.
  } catch (const Error&) {
    // The first restore tries again, and reports it.
  }
}

Deadline Sharing::counted_run(Deadline (Sharing::*run)()) {
  ++runs_under_way_;
  on_news_();
  const auto next = (this->*run)();
  --runs_under_way_;
  on_news_();
  return next;
}

void Sharing::describe(const Contents& contents, v1::CacheUsage& usage) const {
  usage.set_unpublished_entries(count_unpublished(contents));
  usage.set_transferring(runs_under_way_ > 0 || abandoned_children().still_stuck > 0);
  usage.set_store_hung(distrusted_until_.load() != Deadline());
}

std::string Sharing::transfer(const char* operation, const std::function<void(Transfer&)>& work) {
  internal::CacheActivity news;
  Transfer moved;
  moved.set_operation(operation);
  const auto start = Clock::now();
  std::string failure;
  try {
    work(moved);
  } catch (const std::exception& error) {
    failure = printable(error.what());
  }
  moved.set_seconds(seconds_since(start));
  moved.set_failed(!failure.empty());
  const bool is_restore = moved.operation() == "restore";
  if (is_restore || moved.failed() || moved.bytes() > 0) *news.add_transfers() = moved;
  const auto abandoned = abandoned_children().ever;
  news.set_abandoned_children(abandoned - std::min(abandoned, abandoned_.exchange(abandoned)));
  state_.add_news(news);
  // A store that is full can still be read, so reading it does not end a failure to write.
  if (!is_restore) *publish_failure_.lock() = failure;
  const std::string problem = failure.empty() ? *publish_failure_.lock() : failure;
  state_.news.lock()->store_problem = problem;
  return failure;
}

Deadline Sharing::run_restore() {
  restored_all_ = true;
  if (paused_) return Deadline::max();
  const auto failure = transfer("restore", [&](Transfer& moved) {
    restored_all_ = restore_entries(state_, cataloguer_, restore_store_, moved);
  });
  if (failure.empty()) distrusted_until_ = Deadline();
  return Deadline::max();
}

bool Sharing::restore(Deadline deadline) {
  if (paused_) return true;
  const auto ticket = restorer_.request();
  publisher_.request(after(interval() * (0.5 + random_fraction())));
  // A store that has just kept one job waiting for nothing does not get to delay the next.
  const bool suspect = Clock::now() < distrusted_until_.load();
  const auto before = cataloguer_.latest();
  if (restorer_.wait(ticket, suspect ? std::min(deadline, after(100ms)) : deadline))
    return restored_all_;
  if (!suspect && cataloguer_.latest() == before) distrusted_until_ = after(distrust_time);
  return false;
}

Deadline Sharing::run_publish() {
  const bool thorough = sync_wanted_.exchange(false);
  const auto is_wanted = [&] { return count_unpublished(*state_.current_contents()) > 0; };
  std::string failure;
  if (!paused_ && (thorough || is_wanted())) {
    failure = transfer("publish", [&](Transfer& moved) {
      publish_entries(state_, cataloguer_, publish_store_, thorough, moved);
      published_entries_ += moved.entries();
    });
    if (failure.empty()) {
      failure = transfer("compact", [&](Transfer& moved) {
        compact_store(state_, cataloguer_, publish_store_, moved);
      });
    }
    earliest_publish_ = after(interval() / 6);
  }
  const bool has_jobs = !state_.roster.lock()->jobs().empty();
  if (!has_jobs && !restored_all_) restorer_.request();
  return has_jobs || is_wanted() ? after(interval() * (0.5 + random_fraction())) : Deadline::max();
}

void Sharing::publish_soon() {
  const auto pause = interval() / 12 * random_fraction();
  publisher_.request(std::max(Clock::now(), earliest_publish_.load()) +
                     std::chrono::duration_cast<Clock::duration>(pause));
}

internal::AgentReply Sharing::sync() {
  if (paused_) fail(Fault::unavailable, "sharing is disabled; see preheat enable");
  const std::uint64_t before = published_entries_;
  sync_wanted_ = true;
  publisher_.wait(publisher_.request(), Deadline::max());
  if (const std::string failure = *publish_failure_.lock(); !failure.empty()) {
    fail(Fault::unavailable, "{}", failure);
  }
  internal::AgentReply reply;
  reply.set_published_entries(published_entries_ - before);
  const auto contents = state_.current_contents();
  reply.set_withheld_entries(std::ranges::count_if(
      contents->ledger().records(),
      [](const auto& each) { return each.second.is_shared() && each.second.entry.withheld(); }));
  return reply;
}

std::uint64_t Sharing::count_unpublished(const Contents& contents) const {
  const auto& ledger = contents.ledger();
  auto catalog = cataloguer_.latest();
  if (catalog && catalog->listing().generation != ledger.generation()) catalog = nullptr;
  const auto keys = plan_publishing(catalog.get(), ledger, contents.toolbox(),
                                    state_.setup.sharing().quota_bytes());
  return keys.size() + (ledger.clear_pending() ? 1 : 0);
}

std::set<std::string> Sharing::tools_of_other_drivers() const {
  std::set<std::string> tools;
  const auto catalog = cataloguer_.latest();
  if (!catalog) return tools;
  const auto contents = state_.contents.lock();
  for (const auto& [key, holding] : catalog->winners()) {
    const auto* tool = state_.toolbox.locate(key).tool;
    if (tool != nullptr && tool->row().per_driver() && !contents->toolbox().is_current(key)) {
      tools.insert(tool->name());
    }
  }
  return tools;
}

}  // namespace preheat::daemon
