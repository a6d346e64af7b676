#include "kernels/links/pair_probe.h"

#include <algorithm>

#include "common/deadline.h"
#include "common/digest.h"
#include "kernels/run/spread.h"

namespace preheat::kernels::links {
namespace {

using namespace std::chrono_literals;

constexpr int round_trips = 200;
constexpr std::uint64_t round_trips_in_batch = 10;
/// A crawling link gives fewer samples, rather than hold up every other rank.
constexpr auto time_for_pings = 200ms;
constexpr auto time_for_messages = 500ms;

/// A count of zero ends a series.
constexpr std::uint64_t no_more = 0;

template <typename Value>
void send_value(const mpi::Team& team, int peer, const Value& value) {
  team.send(peer, std::as_bytes(std::span(&value, 1)));
}

template <typename Value = std::uint64_t>
Value receive_value(const mpi::Team& team, int peer) {
  Value value{};
  team.receive(peer, std::as_writable_bytes(std::span(&value, 1)));
  return value;
}

}  // namespace

/// Half the time of a round trip, as the lower rank sees it. The higher one echoes, and returns 0.
double PairProbe::ping(int peer) const {
  constexpr std::uint64_t small = 8;
  if (peer < team_.rank()) {
    while (const auto trips = receive_value(team_, peer)) {
      for (std::uint64_t trip = 0; trip < trips; ++trip) {
        payload_.receive(peer, small);
        payload_.send(peer, small);
      }
    }
    return 0;
  }
  const auto round_trip = [&] {
    const auto start = Clock::now();
    payload_.send(peer, small);
    payload_.receive(peer, small);
    return seconds_since(start);
  };
  send_value(team_, peer, std::uint64_t{1});
  round_trip();  // The library connects on the first message.
  std::vector<double> times;
  const auto deadline = after(time_for_pings);
  do {
    send_value(team_, peer, round_trips_in_batch);
    for (std::uint64_t trip = 0; trip < round_trips_in_batch; ++trip)
      times.push_back(round_trip() / 2);
  } while (times.size() < round_trips && Clock::now() < deadline);
  send_value(team_, peer, no_more);
  return run::spread_of(std::move(times)).lower_quartile();
}

double PairProbe::send_messages(int peer) {
  const auto transfer = [&] {
    const auto seed = random_number() | 1;
    payload_.write(seed, bytes_);
    send_value(team_, peer, seed);
    std::ignore = receive_value(team_, peer);  // It has finished checking the last one.
    const auto start = Clock::now();
    payload_.send(peer, bytes_);
    std::ignore = receive_value(team_, peer);
    return static_cast<double>(bytes_) / seconds_since(start);
  };
  const auto deadline = after(time_for_messages);
  // The first one registers the memory and opens the window. It counts only if it is the only one.
  const double first = transfer();
  std::vector<double> rates;
  while (rates.size() < samples_ && Clock::now() < deadline) rates.push_back(transfer());
  send_value(team_, peer, no_more);
  return rates.empty() ? first : run::spread_of(std::move(rates)).upper_quartile();
}

std::uint64_t PairProbe::receive_messages(int peer) {
  std::uint64_t damaged = 0;
  while (const auto seed = receive_value(team_, peer)) {
    send_value(team_, peer, seed);
    payload_.receive(peer, bytes_);
    send_value(team_, peer, seed);
    if (!payload_.is_intact(seed, bytes_)) ++damaged;
  }
  return damaged;
}

PairReading PairProbe::measure(int peer) {
  PairReading own{.latency_seconds = ping(peer)};
  PairReading other;
  if (team_.rank() < peer) {
    own.bytes_per_second = send_messages(peer);
    own.damaged_messages = receive_messages(peer);
    send_value(team_, peer, own);
    other = receive_value<PairReading>(team_, peer);
  } else {
    own.damaged_messages = receive_messages(peer);
    own.bytes_per_second = send_messages(peer);
    other = receive_value<PairReading>(team_, peer);
    send_value(team_, peer, own);
  }
  return {std::max(own.latency_seconds, other.latency_seconds),
          std::min(own.bytes_per_second, other.bytes_per_second),
          own.damaged_messages + other.damaged_messages};
}

}  // namespace preheat::kernels::links
