/// A deadline for a library call that takes no time-out, such as a look-up in a name service.
#pragma once

#include <future>
#include <optional>
#include <thread>

#include "common/deadline.h"

namespace preheat {

/// Nothing when the deadline passes first. The call cannot be cancelled, so its thread is then left
/// behind: `call` must own all that it uses.
template <typename Call>
[[nodiscard]] auto call_or_abandon(Deadline deadline, Call call)
    -> std::optional<decltype(call())> {
  std::packaged_task<decltype(call())()> task(std::move(call));
  auto result = task.get_future();
  std::thread(std::move(task)).detach();
  if (result.wait_until(deadline) != std::future_status::ready) return std::nullopt;
  return result.get();
}

}  // namespace preheat
