#include "daemon/health/error_history.h"

#include <algorithm>

#include "common/messages.h"
#include "daemon/health/kernel_errors.h"

namespace preheat::daemon::health {
namespace {

/// A node has a few dozen at worst. The limit bounds the record and the metrics whatever is logged.
constexpr int max_distinct_errors = 1000;
constexpr int max_bursts = 16;

void add_time(v1::KernelError& error, const google::protobuf::Timestamp& time) {
  auto& bursts = *error.mutable_bursts();
  if (bursts.empty() || std::abs(unix_seconds(time) - unix_seconds(last_seen_at(error))) >= 1) {
    *bursts.Add()->mutable_first_at() = time;
    if (bursts.size() > max_bursts) bursts.erase(bursts.begin());
  }
  *bursts.rbegin()->mutable_last_at() = time;
}

bool is_advice(const v1::KernelError& error) {
  return error.source() == v1::KernelError::XID && error.code() == recovery_xid;
}

/// The driver says in the log what it asks for, and when it no longer does.
void apply_advice(v1::KernelLogRecord& record, const v1::KernelError& advice,
                  const KernelErrorTable& site) {
  const bool asks = advice.default_class() >= v1::KernelError::RESET;
  for (auto& error : *record.mutable_errors()) {
    if (error.pci_address() != advice.pci_address() || !error.has_open_since()) continue;
    if (asks) {
      error.set_recovery_was_asked(true);
    } else if (error.recovery_was_asked() && class_of(error, site) != v1::KernelError::SERVICE) {
      close_error(error);
    }
  }
}

}  // namespace

void add_occurrence(v1::KernelLogRecord& record, const v1::KernelError& error,
                    const KernelMessage& message, const KernelErrorTable& site) {
  auto& errors = *record.mutable_errors();
  const auto same = std::ranges::find_if(errors, [&](const v1::KernelError& other) {
    return other.code() == error.code() && other.pci_address() == error.pci_address() &&
           other.source() == error.source() && other.default_class() == error.default_class();
  });
  if (same == errors.end() && errors.size() >= max_distinct_errors) return;
  auto& known = same == errors.end() ? (*errors.Add() = error) : *same;
  known.set_count(known.count() + 1);
  add_time(known, message.logged_at);
  if (!known.has_open_since() || (known.unconfirmed() && !message.is_old)) {
    *known.mutable_open_since() = message.logged_at;
  }
  known.set_unconfirmed(message.is_old);
  known.clear_recovery_was_asked();
  known.clear_errors_were_counted();
  if (is_advice(error)) apply_advice(record, error, site);
}

const google::protobuf::Timestamp& last_seen_at(const v1::KernelError& error) {
  return error.bursts().empty() ? error.open_since() : error.bursts().rbegin()->last_at();
}

bool has_newer_advice(const v1::KernelLogRecord& record, const std::string& pci_address,
                      const GpuReading& gpu) {
  return std::ranges::any_of(record.errors(), [&](const v1::KernelError& error) {
    return is_advice(error) && error.pci_address() == pci_address &&
           unix_seconds(gpu.began.wall) < unix_seconds(last_seen_at(error));
  });
}

void apply_reading(v1::KernelError& error, v1::KernelError::Class handling, const GpuReading& gpu) {
  if (unix_seconds(gpu.began.wall) < unix_seconds(last_seen_at(error))) return;
  const auto& condition = gpu.condition;
  const bool asks = condition.recovery() > internal::GpuCondition::NONE;
  const bool counts = condition.uncorrected_errors() > 0;
  if (asks) error.set_recovery_was_asked(true);
  if (counts) error.set_errors_were_counted(true);
  const bool is_damaged = condition.remap_failed() || (counts && !condition.remap_pending());
  if (asks || (is_damaged && cause_of(error) == v1::Fault::GPU_MEMORY)) error.clear_unconfirmed();

  const bool was_reset =
      (error.recovery_was_asked() && condition.recovery() == internal::GpuCondition::NONE) ||
      (error.errors_were_counted() && condition.has_uncorrected_errors() && !counts && !asks);
  if (was_reset && handling != v1::KernelError::SERVICE) close_error(error);
}

void close_error(v1::KernelError& error) {
  error.clear_open_since();
  error.clear_unconfirmed();
  error.clear_recovery_was_asked();
  error.clear_errors_were_counted();
}

}  // namespace preheat::daemon::health
