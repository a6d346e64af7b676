#include "client/accept/burn_in.h"

#include <sys/resource.h>

#include <atomic>
#include <future>

#include "client/fleet/folding.h"
#include "client/fleet/interrupts.h"
#include "client/output/printer.h"
#include "common/units.h"

namespace preheat::client {
namespace {

using namespace std::chrono_literals;

/// The daemon has time limits of its own. This one is for a daemon that hangs.
constexpr auto longest_call = 2h;
/// Slurm's health check, or the end of the last benchmark, may be in the way for a moment.
constexpr int tries_when_busy = 3;
constexpr int max_notices = 20;

std::vector<std::string> names_of(const std::vector<NodeRecord*>& records) {
  std::vector<std::string> names(records.size());
  std::ranges::transform(records, names.begin(), &NodeRecord::name);
  return names;
}

template <typename Predicate>
std::vector<NodeRecord*> records_where(std::span<NodeRecord> records, Predicate holds) {
  std::vector<NodeRecord*> chosen;
  for (auto& record : records) {
    if (holds(record)) chosen.push_back(&record);
  }
  return chosen;
}

void skip_unanswered(const std::vector<NodeRecord*>& records,
                     const std::vector<v1::Unanswered>& unanswered) {
  for (const auto& each : unanswered) {
    (*std::ranges::find(records, each.node(), &NodeRecord::name))
        ->skip_from(Acceptance::DEEP_CHECK, each.reason(),
                    "get preheat status -w to reach the node");
  }
}

void allow_all_descriptors() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur =
      std::max(limit.rlim_cur, std::min<rlim_t>(limit.rlim_max, 4 * max_burn_in_nodes));
  setrlimit(RLIMIT_NOFILE, &limit);
}

/// One visit to some nodes, on each of which rounds start until `end`.
class BurnInPass {
 public:
  BurnInPass(std::vector<NodeRecord*> records, Clock::duration duration)
      : records_(std::move(records)), duration_(duration), running_(records_.size()) {}

  void run(Fleet& fleet) {
    fleet.set_hosts(names_of(records_));
    fleet.set_fanout(records_.size());
    auto visit = std::async(std::launch::async, [&] {
      return fleet.visit([&](std::size_t index, const Connection& daemon, Deadline) {
        run_rounds(*records_[index], daemon);
        --running_;
      });
    });
    const auto interval = std::clamp<Clock::duration>(duration_ / 20, 15s, 5min);
    for (auto due = after(interval); visit.wait_for(50ms) != std::future_status::ready;) {
      if (was_told_to_stop()) stop_.request_stop();
      if (Clock::now() < due || stop_.stop_requested()) continue;
      due = after(interval);
      print_progress();
    }
    skip_unanswered(records_, visit.get());
    if (denied_ == records_.size())
      fail(Fault::denied, "{}", records_[0]->node().skipped(0).reason());
  }

 private:
  void print_progress() const {
    const auto elapsed = Clock::now() - start_;
    print_notice(fmt::format(
        "burn-in: {}{}; {} of {} running, {} completed", format_duration(elapsed),
        elapsed < duration_ ? " of " + format_duration(duration_) : ", in the last round",
        running_.load(), counted(records_.size(), "node"), counted(rounds_, "round")));
  }

  /// False when the node was busy, and is worth another try.
  bool try_part(NodeRecord& record, const Connection& daemon, Acceptance::Part part,
                bool is_last_try) {
    const auto call = [&](const auto& request, auto& response) {
      daemon.stream(
          request, response, after(longest_call), [] {}, stop_.get_token());
    };
    if (part == Acceptance::DEEP_CHECK) {
      v1::CheckRequest request;
      request.set_deep(true);
      request.set_fresh(true);
      v1::CheckResponse response;
      call(request, response);
      if (response.verdict().outcome() == v1::BUSY && !is_last_try) return false;
      record.add_verdict(response.verdict());
      return true;
    }
    v1::RunBenchmarkRequest request;
    *request.mutable_request() = request_for(part, record.array_bytes());
    v1::RunBenchmarkResponse response;
    call(request, response);
    if (!response.has_result()) fail(Fault::unavailable, "the daemon sent no result");
    record.add_result(part, response.result());
    return true;
  }

  void add_failure(NodeRecord& record, const Connection& daemon, Acceptance::Part part,
                   const Error& error) {
    if (stop_.stop_requested()) return record.skip_from(part, "interrupted", "run it again");
    if (error.fault() == Fault::denied) {
      ++denied_;
      return record.skip_from(part, error.what(), "run it as root or as an operator");
    }
    record.skip_from(part, error.what(),
                     error.fault() == Fault::busy ? "drain or reserve the node, and keep it idle"
                                                  : "see preheatd's log and the kernel's");
    if (part == Acceptance::DEEP_CHECK || error.fault() != Fault::unavailable) return;
    try {
      // A benchmark that crashed or hung says little. A check can tell whether a GPU caused it.
      try_part(record, daemon, Acceptance::DEEP_CHECK, /*is_last_try=*/true);
    } catch (const Error&) {
      // The first error is the one to report.
    }
  }

  void run_part(NodeRecord& record, const Connection& daemon, Acceptance::Part part) {
    for (int tries = 1;; ++tries) {
      const bool is_last_try = tries == tries_when_busy;
      try {
        if (try_part(record, daemon, part, is_last_try)) return;
      } catch (const Error& error) {
        if (error.fault() != Fault::busy || is_last_try) {
          return add_failure(record, daemon, part, error);
        }
      }
      std::this_thread::sleep_for(1s);
    }
  }

  void announce(const NodeRecord& record, const std::string& news) {
    if (stop_.stop_requested() || ++notices_ > max_notices) return;
    print_notice(fmt::format("{}: {}", record.name(), news));
  }

  void run_rounds(NodeRecord& record, const Connection& daemon) {
    const auto& node = record.node();
    do {
      const auto start = Clock::now();
      for (const auto part : {Acceptance::DEEP_CHECK, Acceptance::REDUCE, Acceptance::STENCIL}) {
        const int reasons = node.reasons_size();
        const int gaps = node.skipped_size();
        run_part(record, daemon, part);
        if (node.reasons_size() > reasons) {
          announce(record, node.reasons(reasons));
        } else if (node.skipped_size() > gaps) {
          announce(record, node.skipped(gaps).reason());
        }
        if (node.skipped_size() > gaps) return;
      }
      record.add_round(seconds_since(start));
      ++rounds_;
    } while (!record.is_reference() && Clock::now() < start_ + duration_);
  }

  std::vector<NodeRecord*> records_;
  Clock::duration duration_;
  Clock::time_point start_ = Clock::now();
  std::stop_source stop_;
  std::atomic<std::size_t> running_;
  std::atomic<std::size_t> rounds_ = 0;
  std::atomic<std::size_t> denied_ = 0;
  std::atomic<int> notices_ = 0;
};

}  // namespace

void read_statuses(std::span<NodeRecord> records, Fleet fleet) {
  const auto all = records_where(records, [](const auto&) { return true; });
  fleet.set_hosts(names_of(all));
  const auto unanswered = fleet.visit([&](std::size_t index, const Connection& daemon, auto end) {
    const auto status = daemon.call<v1::GetStatusResponse>(v1::GetStatusRequest(), end + 20s);
    records[index].add_status(status.status());
    // Release 0.1.0 lacks this call and the all-reduce, and its ranks would spoil the others' runs.
    v1::ListJobsRequest newer_call;
    newer_call.set_since_seconds(0);
    try {
      std::ignore = daemon.call<v1::ListJobsResponse>(newer_call, after(10s));
    } catch (const DaemonTooOld&) {
      records[index].skip_from(Acceptance::LINKS, "its release of preheat has no all-reduce",
                               "upgrade the node");
    } catch (const Error&) {
      // Any other trouble shows in the burn-in.
    }
  });
  if (unanswered.size() == records.size() && exit_status_of(unanswered) == ExitStatus::bad_input) {
    fail(Fault::denied, "{}: {}", unanswered[0].node(), unanswered[0].reason());
  }
  skip_unanswered(all, unanswered);
}

void burn_in(std::span<NodeRecord> records, Fleet fleet, Clock::duration duration,
             const Criteria& criteria) {
  allow_all_descriptors();
  auto chosen = records_where(
      records, [](const auto& record) { return record.may_run(Acceptance::STENCIL); });
  if (chosen.empty()) return;
  print_notice(fmt::format("burning in {} for {}", describe_nodes(names_of(chosen)),
                           duration > 0s ? format_duration(duration) : "one round"));
  BurnInPass(chosen, duration).run(fleet);
  while (!was_told_to_stop()) {
    // A second round may raise the median, and so put further nodes below it.
    set_floors(records, criteria);
    chosen = records_where(records, [](const NodeRecord& record) {
      return record.may_run(Acceptance::STENCIL) && record.node().rounds() == 1 &&
             !record.is_rejected() && std::ranges::any_of(record.node().rates(), falls_short);
    });
    if (chosen.empty()) break;
    print_notice("measuring again on " + describe_nodes(names_of(chosen)));
    BurnInPass(chosen, 0s).run(fleet);
  }
  set_floors(records, criteria);
  for (auto& record : records) reject_shortfalls(record);
}

}  // namespace preheat::client
