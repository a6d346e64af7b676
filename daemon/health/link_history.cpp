#include "daemon/health/link_history.h"

#include <algorithm>
#include <array>
#include <vector>

#include <fmt/core.h>

#include "common/text.h"

namespace preheat::daemon::health {
namespace {

constexpr std::int64_t error_window_seconds = 3600;
/// Increases within a minute are added up, so these cover the window.
constexpr int max_increases = 64;
/// A link that has lost lanes or a generation has half its rate at most.
constexpr double min_rate_fraction = 0.9;

struct CounterLimit {
  const char* counter;
  /// This many within the window are a fault.
  std::uint64_t limit;
  const char* noun;
};

constexpr std::array<CounterLimit, 8> counter_limits{{
    {"link_downed", 3, "flap"},
    {"local_link_integrity_errors", 1, "link integrity error"},
    {"excessive_buffer_overrun_errors", 1, "buffer overrun"},
    {"symbol_error", 120, "symbol error"},
    {"link_error_recovery", 300, "link retraining"},
    {"port_rcv_errors", 36'000, "receive error"},
    // NVLink's.
    {"recovery", 3, "link retraining"},
    {"crc", 360'000, "CRC error"},
}};

void record_count(v1::CounterHistory& history, std::uint64_t value, std::int64_t now) {
  const bool is_first = history.read_at_unix_seconds() == 0;
  const auto gap = now - history.read_at_unix_seconds();
  // The time is renewed only now and then, so that an unchanged record is not stored again.
  if (!is_first && value == history.value() && gap >= 0 && gap < error_window_seconds / 6) return;
  auto& increases = *history.mutable_increases();
  // A reset, a reboot or an operator has cleared the counter.
  if (value < history.value()) increases.Clear();
  if (!is_first && value > history.value()) {
    // Of what came while nobody was reading, only its share of the window counts.
    const auto windows = std::max(1.0, static_cast<double>(gap) / error_window_seconds);
    const auto amount = std::min(static_cast<double>(value - history.value()) / windows, 1e15);
    if (increases.empty() || now - increases.rbegin()->unix_seconds() >= 60) {
      increases.Add()->set_unix_seconds(now);
    }
    increases.rbegin()->set_amount(increases.rbegin()->amount() +
                                   static_cast<std::uint64_t>(amount));
    if (increases.size() > max_increases) increases.erase(increases.begin());
  }
  history.set_value(value);
  history.set_read_at_unix_seconds(now);
}

std::uint64_t recent_errors(const v1::CounterHistory& history, std::int64_t now) {
  std::uint64_t sum = 0;
  for (const auto& increase : history.increases()) {
    if (std::abs(now - increase.unix_seconds()) < error_window_seconds) sum += increase.amount();
  }
  return sum;
}

std::string in_gigabits(double bytes_per_second) {
  return fmt::format("{:.4g} Gb/s", bytes_per_second * 8 / 1e9);
}

}  // namespace

const v1::LinkRecord* record_link(v1::LinkRecords& records, const std::string& key,
                                  const internal::LinkState& link, std::int64_t unix_seconds) {
  if (!link.is_up() && !records.links().contains(key)) return nullptr;
  auto& record = (*records.mutable_links())[key];
  record.set_bytes_per_second(std::max(record.bytes_per_second(), link.bytes_per_second()));
  for (const auto& [name, value] : link.errors()) {
    record_count((*record.mutable_counters())[name], value, unix_seconds);
  }
  return &record;
}

void accept_link(v1::LinkRecords& records, const std::string& key,
                 const internal::LinkState& link) {
  if (link.is_up()) (*records.mutable_links())[key].set_accepted(true);
}

double siblings_rate(const internal::LinkState& link, std::span<const internal::LinkState> all) {
  std::vector<double> rates;
  for (const auto& other : all) {
    const bool is_sibling = &other != &link && !link.kind().empty() && other.kind() == link.kind();
    if (is_sibling && other.bytes_per_second() > 0) rates.push_back(other.bytes_per_second());
  }
  std::ranges::sort(rates);
  return rates.empty() ? 0 : rates[rates.size() / 2];
}

std::optional<LinkProblem> link_problem(const internal::LinkState& link,
                                        const v1::LinkRecord& record, double siblings,
                                        std::int64_t unix_seconds) {
  if (!link.is_up()) {
    return LinkProblem{link.state().empty() ? "is down"
                                            : fmt::format("is down ({})", link.state())};
  }
  const double rate = link.bytes_per_second();
  if (rate > 0 && rate < min_rate_fraction * record.bytes_per_second()) {
    return LinkProblem{fmt::format("runs at {}, and used to reach {}", in_gigabits(rate),
                                   in_gigabits(record.bytes_per_second()))};
  }
  if (rate > 0 && rate < min_rate_fraction * siblings && !record.accepted()) {
    return LinkProblem{fmt::format("runs at {}, and the others of its kind at {}",
                                   in_gigabits(rate), in_gigabits(siblings))};
  }
  for (const auto& [counter, limit, noun] : counter_limits) {
    const auto history = record.counters().find(counter);
    if (history == record.counters().end()) continue;
    if (const auto errors = recent_errors(history->second, unix_seconds); errors >= limit) {
      return LinkProblem{fmt::format("had {} in the last hour", counted(errors, noun)), true};
    }
  }
  return std::nullopt;
}

}  // namespace preheat::daemon::health
