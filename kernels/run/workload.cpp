#include "kernels/run/workload.h"

namespace preheat::kernels {

void raise_objections(Team& team, const std::string& objection) {
  team.agree();
  if (team.sum(std::uint64_t{objection.size()}) == 0) return;
  const auto objections = team.gather(objection);
  for (int rank = 0; rank < team.size(); ++rank) {
    if (!objections[rank].empty()) throw WrongAnswer(rank, objections[rank]);
  }
}

Seconds time_messages(Team& team, Device& device, const std::function<void()>& communicate) {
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

}  // namespace preheat::kernels
