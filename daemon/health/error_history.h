/// The errors that the kernel has logged in this boot, and which of them are cured. These are pure
/// functions.
#pragma once

#include "daemon/health/kernel_log.h"
#include "daemon/health/reading.h"

namespace preheat::daemon::health {

/// Counts one occurrence of `error`, which opens it again if it was cured.
void add_occurrence(v1::KernelLogRecord& record, const v1::KernelError& error,
                    const KernelMessage& message, const KernelErrorTable& site);

[[nodiscard]] const google::protobuf::Timestamp& last_seen_at(const v1::KernelError& error);

/// Whether the driver has changed its advice on that GPU since the reading, which is then outdated.
[[nodiscard]] bool has_newer_advice(const v1::KernelLogRecord& record,
                                    const std::string& pci_address, const GpuReading& gpu);

/// Confirms an open error by the driver's view of its GPU, or closes it if that shows a reset. One
/// that needs service outlasts a reset.
void apply_reading(v1::KernelError& error, v1::KernelError::Class handling, const GpuReading& gpu);

void close_error(v1::KernelError& error);

}  // namespace preheat::daemon::health
