#include "daemon/base/wall_clock.h"

#include <algorithm>
#include <ctime>
#include <sstream>

#include <fmt/core.h>

#include "common/file.h"
#include "common/text.h"

namespace preheat::daemon {
namespace {

constexpr std::size_t max_jumps = 32;

Seconds read_clock(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return std::chrono::seconds(now.tv_sec) + Seconds(std::chrono::nanoseconds(now.tv_nsec));
}

std::istream& operator>>(std::istream& text, Seconds& seconds) {
  double count = 0;
  text >> count;
  seconds = Seconds(count);
  return text;
}

}  // namespace

ClockReading read_clocks() {
  static const std::string boot_id(
      trim(try_read_file("/proc/sys/kernel/random/boot_id").value_or("unknown")));
  return {boot_id, read_clock(CLOCK_REALTIME), read_clock(CLOCK_BOOTTIME)};
}

JumpLog::JumpLog(const std::string& stored) {
  std::istringstream text(stored);
  ClockReading last;
  Seconds elapsed{};
  Jump jump;
  if (!(text >> last.boot_id >> last.wall >> last.uptime >> elapsed >> jump.size >> jump.at)) {
    return;
  }
  last_ = std::move(last);
  elapsed_ = elapsed;
  reported_ = jump;
  while (text >> jump.size >> jump.at) forward_.push_back(jump);
}

std::string JumpLog::stored() const {
  if (!last_) return "";
  auto text = fmt::format("{} {} {} {}", last_->boot_id, last_->wall.count(), last_->uptime.count(),
                          elapsed_.count());
  const auto add = [&](const Jump& jump) {
    text += fmt::format("\n{} {}", jump.size.count(), jump.at.count());
  };
  add(reported_);
  for (const auto& jump : forward_) add(jump);
  return text;
}

std::optional<Seconds> JumpLog::observe(const ClockReading& now) {
  const auto last = std::exchange(last_, now);
  if (!last) return std::nullopt;
  const bool rebooted = now.boot_id != last->boot_id || now.uptime < last->uptime;
  const auto passed = rebooted ? now.uptime : now.uptime - last->uptime;
  elapsed_ += passed;
  const Jump jump{now.wall - last->wall - passed, elapsed_};
  if (std::chrono::abs(jump.size) < least_jump) return std::nullopt;
  if (jump.size > Seconds::zero()) {
    forward_.push_back(jump);
    if (forward_.size() > max_jumps) {
      // The smallest goes into its successor, where it counts for a little longer than it need.
      const auto smallest = std::ranges::min_element(forward_.begin(), forward_.end() - 1, {},
                                                     [](const Jump& each) { return each.size; });
      std::next(smallest)->size += smallest->size;
      forward_.erase(smallest);
    }
    if (rebooted && jump.size <= longest_outage) return std::nullopt;
  }
  reported_ = jump;
  return jump.size;
}

/// What was stamped before a jump that is `age` ago is that old, whatever its stamp says.
Seconds JumpLog::stretch(Seconds age) const {
  auto stretched = age;
  for (const auto& jump : forward_) {
    if (elapsed_ - jump.at < age) stretched += jump.size;
  }
  return stretched;
}

std::optional<Seconds> JumpLog::jump_within(Seconds time) const {
  if (reported_.size == Seconds::zero() || elapsed_ - reported_.at > time) return std::nullopt;
  return reported_.size;
}

std::string describe_jump(Seconds jump) {
  const auto size = std::chrono::abs(jump);
  const auto days = std::chrono::round<std::chrono::days>(size).count();
  return fmt::format("the clock jumped {} by {}", jump > Seconds::zero() ? "forward" : "back",
                     days > 2 ? fmt::format("{} days", days) : format_duration(size));
}

}  // namespace preheat::daemon
