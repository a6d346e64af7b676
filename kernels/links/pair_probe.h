/// Measures the link between two ranks, which both call it at the same time.
#pragma once

#include <cstdint>

#include "kernels/links/payload.h"
#include "kernels/mpi/team.h"

namespace preheat::kernels::links {

/// It crosses between ranks as plain bytes.
struct PairReading {
  double latency_seconds = 0;
  /// In the slower direction.
  double bytes_per_second = 0;
  /// The messages that arrived changed, in either direction.
  std::uint64_t damaged_messages = 0;
};

class PairProbe {
 public:
  PairProbe(const mpi::Team& team, Payload& payload, std::uint64_t message_bytes, unsigned samples)
      : team_(team), payload_(payload), bytes_(message_bytes), samples_(samples) {}

  /// Both ranks get the same reading. Noise only ever slows a sample, so the figures are the better
  /// quartiles.
  [[nodiscard]] PairReading measure(int peer);

 private:
  [[nodiscard]] double ping(int peer) const;
  [[nodiscard]] double send_messages(int peer);
  [[nodiscard]] std::uint64_t receive_messages(int peer);

  const mpi::Team& team_;
  Payload& payload_;
  std::uint64_t bytes_;
  unsigned samples_;
};

}  // namespace preheat::kernels::links
