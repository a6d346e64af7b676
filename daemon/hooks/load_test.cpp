#include "daemon/hooks/load_test.h"

#include <algorithm>

#include "common/messages.h"
#include "daemon/base/log.h"

namespace preheat::daemon {
namespace {

bool every_gpu_passed(const v1::Verdict& verdict) {
  return std::ranges::all_of(verdict.findings(), [](const v1::Finding& finding) {
    return finding.outcome() == v1::PASS || finding.has_component();
  });
}

}  // namespace

LoadNeed load_need(const v1::Verdict& verdict, const google::protobuf::Timestamp& began_at,
                   bool is_drained_for_slowness) {
  bool remembers_slowness = false;
  bool all_measured = true;
  for (const auto& finding : verdict.findings()) {
    if (finding.blame() != v1::HARDWARE) {
      if (finding.outcome() != v1::PASS && !finding.has_component()) all_measured = false;
      continue;
    }
    const auto slow = std::ranges::count(finding.faults(), v1::Fault::GPU_SLOW, &v1::Fault::cause);
    const bool is_remembered = unix_seconds(finding.found_at()) < unix_seconds(began_at);
    if (slow < finding.faults_size() || !is_remembered) return LoadNeed::none;
    remembers_slowness = true;
  }
  if (is_drained_for_slowness) return all_measured ? LoadNeed::to_resume : LoadNeed::none;
  return remembers_slowness ? LoadNeed::to_clear_fault : LoadNeed::none;
}

v1::Verdict LoadTest::take_result() {
  auto verdict = load_.get();
  next_unasked_load_ = every_gpu_passed(verdict) ? Deadline::min() : after(1h);
  return verdict;
}

void LoadTest::apply(LoadNeed need, Deadline deadline, v1::CheckSlurmNodeResponse& response) {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock) return;  // Another call is waiting for the load.
  if (load_.valid() && load_.wait_for(0s) == std::future_status::ready) {
    // It ended after an earlier call had returned, and the response's verdict is newer.
    if (every_gpu_passed(take_result()) && every_gpu_passed(response.verdict())) {
      return response.set_passed_load(true);
    }
  }
  if (!load_.valid()) {
    if (need == LoadNeed::none) return;
    if (need == LoadNeed::to_clear_fault && Clock::now() < next_unasked_load_) return;
    log_info("a GPU was slow, so the idle GPUs are put under a sustained load");
    load_ = std::async(std::launch::async, [this] {
      return health_.check(
          {.deep = true, .is_automatic = true, .cancelled = [this] { return stopping_.load(); }});
    });
  }
  if (load_.wait_until(deadline) != std::future_status::ready) return;
  *response.mutable_verdict() = take_result();
  response.set_passed_load(every_gpu_passed(response.verdict()));
}

}  // namespace preheat::daemon
