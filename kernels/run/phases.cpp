#include "kernels/run/phases.h"

#include <unistd.h>

#include <algorithm>
#include <ctime>

#include "common/file.h"
#include "common/text.h"

namespace preheat::kernels::run {
namespace {

Seconds read_clock(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec);
}

/// 0 when the kernel does not say.
std::uint64_t creation_tick() {
  const auto status = try_read_file("/proc/self/stat").value_or("");
  // Field 22, counted from behind the program's name, which may hold blanks and brackets.
  const auto fields = split(std::string_view(status).substr(status.rfind(')') + 1), " ");
  return fields.size() > 19 ? parse_number<std::uint64_t>(fields[19]).value_or(0) : 0;
}

}  // namespace

Seconds process_age() {
  // Two lower bounds: the time spent running is precise but leaves out waiting, and the time of
  // creation is known only to a tick.
  const auto running = read_clock(CLOCK_THREAD_CPUTIME_ID);
  const auto now = read_clock(CLOCK_BOOTTIME);
  const auto tick = creation_tick();
  if (tick == 0) return running;
  const Seconds created_by(static_cast<double>(tick + 1) /
                           static_cast<double>(sysconf(_SC_CLK_TCK)));
  return std::max(running, now - created_by);
}

}  // namespace preheat::kernels::run
