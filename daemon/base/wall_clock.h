/// Notices jumps of the wall clock, so that they make nothing look older than it is.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/units.h"

namespace preheat::daemon {

struct ClockReading {
  std::string boot_id;
  /// Since 1970, as the wall clock claims.
  Seconds wall{};
  /// Since the boot, which nobody can set.
  Seconds uptime{};
};

[[nodiscard]] ClockReading read_clocks();

class JumpLog {
 public:
  /// Smaller steps are a time server's daily work.
  static constexpr std::chrono::minutes least_jump{1};
  /// Across a reboot, a jump forward cannot be told from the time that the node was off. Neither
  /// counts as age, and a gap is reported only when it is longer than this.
  static constexpr std::chrono::days longest_outage{30};

  /// Text that it cannot read gives an empty log.
  explicit JumpLog(const std::string& stored = "");
  [[nodiscard]] std::string stored() const;

  /// The jump since the last reading, if there is one to report. Negative is back.
  std::optional<Seconds> observe(const ClockReading& now);
  /// How old a time stamp must look, to be at least this old for certain.
  [[nodiscard]] Seconds stretch(Seconds age) const;
  /// The last one that was reported, if no more than `time` has passed since.
  [[nodiscard]] std::optional<Seconds> jump_within(Seconds time) const;

 private:
  struct Jump {
    Seconds size{};
    /// The value of `elapsed_` then.
    Seconds at{};
  };

  std::optional<ClockReading> last_;
  /// The time that is known to have passed, over all boots.
  Seconds elapsed_{};
  Jump reported_;
  /// Oldest first.
  std::vector<Jump> forward_;
};

/// "the clock jumped forward by 3652 days".
[[nodiscard]] std::string describe_jump(Seconds jump);

}  // namespace preheat::daemon
