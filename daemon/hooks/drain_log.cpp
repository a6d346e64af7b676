#include "daemon/hooks/drain_log.h"

#include "common/checks/drain_causes.h"
#include "daemon/base/log.h"

namespace preheat::daemon {
namespace {

using DrainReport = v1::RecordDrainRequest;

constexpr const char* drain_history_name = "drains";
constexpr int max_remembered_drains = 20;

bool has_open_drain(const v1::DrainHistory& history) {
  return !history.drains().empty() && !history.drains(0).has_ended_at();
}

}  // namespace

v1::DrainHistory updated_history(v1::DrainHistory history, const DrainReport& report,
                                 const google::protobuf::Timestamp& now) {
  history.set_capped(report.action() == DrainReport::CAPPED);
  auto& drains = *history.mutable_drains();
  // A new drain while one is open means that an operator has resumed the node in between.
  if (has_open_drain(history) && (!report.has_drain() || report.action() == DrainReport::DRAINED)) {
    *drains[0].mutable_ended_at() = now;
    drains[0].set_resumed(report.action() == DrainReport::RESUMED);
  }
  if (!report.has_drain()) return history;

  if (!has_open_drain(history)) {
    *drains.Add()->mutable_drained_at() =
        report.drain().has_drained_at() ? report.drain().drained_at() : now;
    std::rotate(drains.begin(), drains.end() - 1, drains.end());
    if (drains.size() > max_remembered_drains) drains.RemoveLast();
  }
  drains[0].set_cause(report.drain().cause());
  drains[0].set_reason(report.drain().reason());
  drains[0].set_resume_by_hand(report.drain().resume_by_hand());
  return history;
}

DrainLog::DrainLog(State& state) : state_(state) {
  v1::DrainHistory stored;
  if (stored.ParseFromString(state.value(drain_history_name))) log_.lock()->history = stored;
}

void DrainLog::record(const DrainReport& report) {
  const std::scoped_lock lock(recording_);
  const auto before = log_.lock()->history;
  const auto history = updated_history(before, report, timestamp_now());
  log_.lock()->history = history;
  if (report.action() == DrainReport::DRAINED) {
    ++log_.lock()->drains[report.drain().cause()];
    log_warning("this node was drained: {}", printable(report.drain().reason()));
  } else if (report.action() == DrainReport::RESUMED) {
    ++log_.lock()->resumes;
    log_info("this node was resumed");
  }
  if (const auto bytes = history.SerializeAsString(); bytes != before.SerializeAsString()) {
    state_.save_value(drain_history_name, bytes);
  }
}

std::optional<v1::DrainHistory> DrainLog::history() const {
  const auto log = log_.lock();
  if (log->history.drains().empty() && !log->history.capped()) return std::nullopt;
  return log->history;
}

void DrainLog::collect(Scrape& scrape) const {
  auto log = *log_.lock();
  for (const auto cause : checks::all_causes()) {
    scrape.counter("preheat_drains_total", "Times that preheat drained this node.",
                   log.drains[cause], {{"cause", name_of(cause)}});
  }
  scrape.counter("preheat_resumes_total", "Times that preheat resumed this node.", log.resumes);
  for (const bool by_hand : {false, true}) {
    const bool is_drained =
        has_open_drain(log.history) && log.history.drains(0).resume_by_hand() == by_hand;
    scrape.gauge("preheat_drained", "Whether preheat has this node drained.", is_drained ? 1 : 0,
                 {{"resume", by_hand ? "by_hand" : "automatic"}});
  }
  scrape.gauge("preheat_drain_capped",
               "Whether only the cap on drained nodes keeps this node in service.",
               log.history.capped() ? 1 : 0);
}

}  // namespace preheat::daemon
