/// Recognizes and classes the errors of GPU drivers in the kernel's log. These are pure functions.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "daemon/config/kernel_error_table.h"

namespace preheat::daemon::health {

/// The Xid in which the driver announces the recovery that it asks for.
constexpr std::string_view recovery_xid = "154";

/// With its source, address, code and default class. Users choose the process names in a message,
/// so nothing in one can change the result, and none of the text is kept.
[[nodiscard]] std::optional<v1::KernelError> parse_kernel_error(std::string_view message);

[[nodiscard]] v1::KernelError::Class class_of(const v1::KernelError& error,
                                              const KernelErrorTable& site);
[[nodiscard]] v1::Fault::Cause cause_of(const v1::KernelError& error);
/// "Xid 79 (fallen off the bus)".
[[nodiscard]] std::string describe_error(const v1::KernelError& error);

}  // namespace preheat::daemon::health
