/// Says which ceiling held a run back, and how near to it the run came.
#pragma once

#include "kernels/run/workload.h"

namespace preheat::kernels {

/// The time that a sample would take if each ceiling were the only one.
struct Floors {
  Seconds memory{};
  Seconds compute{};
  Seconds overhead{};
  Seconds transfer{};
  Seconds network{};
};

/// The bound is the highest floor.
[[nodiscard]] v1::Limit limit_of(const Floors& floors, Seconds measured);

/// Briefly measures the ceilings that the demands meet, and gives the highest floor of any rank for
/// all but the network. It allocates about `device_bytes`, so that a run that fitted in a cache is
/// held to that cache. Every rank must call it. Throws WrongAnswer when a probe's is.
[[nodiscard]] Floors measure_floors(const Demands& demands, std::uint64_t device_bytes, Team& team,
                                    Device& device);

}  // namespace preheat::kernels
