#include "kernels/backend/threads.h"

#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

#include "common/error.h"
#include "common/text.h"

namespace preheat::kernels::backend {

void require_threads(int count) {
  std::mutex gate;
  std::vector<std::jthread> threads;
  const std::scoped_lock closed(gate);
  try {
    while (std::ssize(threads) < count) {
      threads.emplace_back([&] { const std::scoped_lock pass(gate); });
    }
  } catch (const std::system_error& error) {
    fail(Fault::unavailable,
         "cannot start {}: {}; see the limits on processes and memory (ulimit -u, ulimit -v, "
         "pids.max)",
         counted(count, "more thread"), error.code().message());
  }
}

}  // namespace preheat::kernels::backend
