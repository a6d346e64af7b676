#include "kernels/fabric/watchdog.h"

#include <cstdlib>
#include <utility>

#include "common/benchmarks/sweep.h"
#include "common/units.h"

namespace preheat::kernels::fabric {

using namespace std::chrono_literals;

Watchdog::Watchdog(const run::Context& context)
    : context_(context),
      rank_(context.team.rank()),
      timeout_(timeout_of(context.request)),
      hosts_(context.team.gather(mpi::host_name())) {
  if (rank_ == 0) {
    v1::BenchEvent event;
    event.mutable_rank_hosts()->mutable_hosts()->Add(hosts_.begin(), hosts_.end());
    context.announce(event);
  }
  thread_ = std::thread([this] { watch(); });
}

Watchdog::~Watchdog() {
  {
    const std::lock_guard lock(mutex_);
    is_stopped_ = true;
  }
  stopping_.notify_all();
  thread_.join();
}

void Watchdog::watch() {
  constexpr auto period = 250ms;
  const auto& activity = context_.team.activity();
  auto seen = activity.finished_waits();
  // Periods are counted, not read from a clock, so that a suspended job does not count as hung.
  std::chrono::milliseconds stalled{};
  std::unique_lock lock(mutex_);
  while (!stopping_.wait_until(lock, after(period), [&] { return is_stopped_; })) {
    const auto now = activity.finished_waits();
    stalled = std::exchange(seen, now) == now ? stalled + period : 0ms;
    if (stalled >= timeout_) report_and_exit();
  }
}

void Watchdog::report_and_exit() const {
  const auto& activity = context_.team.activity();
  v1::BenchEvent event;
  v1::Stall stall;
  stall.set_rank(rank_);
  stall.set_waiting(activity.is_waiting());
  stall.set_steps(activity.steps());
  stall.set_failure(activity.failure());
  *event.mutable_stall() = stall;
  try {
    context_.announce(event);
    // The launcher ends all ranks when one exits, and the others' deadlines pass a little later.
    std::this_thread::sleep_for(std::max(2s, timeout_ / 10));
    event.mutable_error()->set_message(fmt::format(
        "the run hung: rank {} on {} {} for {} at step {}{}{}", rank_, hosts_[rank_],
        stall.waiting() ? "waited for others" : "did not arrive: it was stuck in its own work",
        format_duration(timeout_), stall.steps(),
        stall.failure().empty() ? "" : ", after: ", stall.failure()));
    context_.announce(event);
    std::this_thread::sleep_for(500ms);
  } catch (const std::exception&) {
    // Nobody reads the output any more.
  }
  std::_Exit(static_cast<int>(ExitStatus::could_not_tell));
}

}  // namespace preheat::kernels::fabric
