/// Describes verdicts, for drain reasons, log lines and the client's tables.
#pragma once

#include <string>

#include "common/error.h"
#include "preheat/v1/health.pb.h"

namespace preheat {

/// "pass", "wrong answer".
[[nodiscard]] std::string describe_outcome(v1::Outcome outcome);

/// "memory bandwidth 1.91 TB/s, expected 2.71 TB/s or more (its peak is 3.35 TB/s)". A `name`
/// replaces the quantity's.
[[nodiscard]] std::string describe_shortfall(const v1::Figure& figure, std::string_view name = {});

/// One line: the reason, or what passed.
[[nodiscard]] std::string headline(const v1::Verdict& verdict);

/// A table of the findings, and a line for each reason, cause and fault.
[[nodiscard]] std::string summarize(const v1::Verdict& verdict);

[[nodiscard]] ExitStatus verdict_exit_status(const v1::Verdict& verdict);

}  // namespace preheat
