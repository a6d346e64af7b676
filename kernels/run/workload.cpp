#include "kernels/run/workload.h"

namespace preheat::kernels::run {

void throw_if_any_wrong(mpi::Team& team, const std::string& failure) {
  team.agree();
  if (team.sum(std::uint64_t{failure.size()}) == 0) return;
  const auto failures = team.gather(failure);
  for (int rank = 0; rank < team.size(); ++rank) {
    if (!failures[rank].empty()) throw WrongAnswer(rank, failures[rank]);
  }
}

Seconds time_messages(mpi::Team& team, backend::Device& device,
                      const std::function<void()>& communicate) {
  constexpr int calls = 4;  // In a row, to dilute the timer's own cost.
  auto best = Seconds::max();
  for (int round = 0; round < 3; ++round) {
    const auto time = time_on_device(team, device, [&] {
      for (int call = 0; call < calls; ++call) communicate();
    });
    best = std::min(best, Seconds(team.maximum(time.total.count() / calls)));
  }
  return best;
}

}  // namespace preheat::kernels::run
