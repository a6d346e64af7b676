/// The messages that measure a link: in the host's memory, or in a GPU's.
#pragma once

#include <cstdint>
#include <memory>

#include "kernels/fabric/fabric.h"

namespace preheat::kernels::links {

/// A buffer, of which each call uses the first `bytes`. Calls return when they are done.
class Payload {
 public:
  virtual ~Payload() = default;

  /// Each seed gives another message, so stale or shifted data is noticed.
  virtual void write(std::uint64_t seed, std::uint64_t bytes) = 0;
  [[nodiscard]] virtual bool is_intact(std::uint64_t seed, std::uint64_t bytes) = 0;
  virtual void send(int peer, std::uint64_t bytes) = 0;
  virtual void receive(int peer, std::uint64_t bytes) = 0;
};

// These allocate, and do not communicate.

[[nodiscard]] std::unique_ptr<Payload> host_payload(const mpi::Team& team,
                                                    std::uint64_t largest_bytes);
[[nodiscard]] std::unique_ptr<Payload> gpu_payload(fabric::Fabric& fabric, backend::Device& device,
                                                   std::uint64_t largest_bytes);

}  // namespace preheat::kernels::links
