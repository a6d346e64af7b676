/// Short, verified measurements of one device, for the roofline, the limit of a run and the health
/// check. None of them communicates or tunes.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "common/units.h"
#include "kernels/backend/device.h"

namespace preheat::kernels::probes {

struct Probe {
  /// One for each sample, after one that is not timed. None when the answer was wrong.
  std::vector<double> rates;
  /// Why the answer was wrong. Empty when it was right.
  std::string failure;
};

/// Floating-point operations a second, a multiply-add counting as two. Each sample lasts at least
/// about `duration`.
template <typename Real>
[[nodiscard]] Probe probe_arithmetic(backend::Device& device, int samples, Seconds duration);

/// Bytes read plus bytes written a second. It allocates twice `bytes` on the device.
[[nodiscard]] Probe probe_device_copy(backend::Device& device, int samples, std::uint64_t bytes);

enum class HostMemory { pinned, pageable };

struct LinkProbe {
  Probe to_device;
  Probe to_host;
};

/// Bytes a second. It allocates twice `bytes` on the device and once on the host. Only a round trip
/// is checked, so a wrong one fails both directions.
[[nodiscard]] LinkProbe probe_host_link(backend::Device& device, HostMemory kind, int samples,
                                        std::uint64_t bytes);

/// Bytes a second in each direction, with pinned memory copied both ways at once. It allocates
/// twice `bytes` on the device and on the host.
[[nodiscard]] Probe probe_both_ways(backend::Device& device, int samples, std::uint64_t bytes);

struct PeerProbe {
  std::string gpu_uuid;
  bool is_direct = false;
  Probe to_peer;
  Probe from_peer;
};

/// Like `probe_host_link`, with another GPU in the host's place.
[[nodiscard]] PeerProbe probe_peer(backend::Device& device, int peer, int samples,
                                   std::uint64_t bytes);

/// Floating-point operations a second in sums of an array of `bytes`, with each of these numbers of
/// multiply-adds on every element.
template <typename Real>
[[nodiscard]] std::vector<Probe> probe_intensities(backend::Device& device, int samples,
                                                   std::uint64_t bytes, std::span<const int> links);

/// Empty kernels a second, when this many follow each other.
[[nodiscard]] Probe probe_launches(backend::Device& device, int samples, int launches,
                                   bool as_graph);

}  // namespace preheat::kernels::probes
