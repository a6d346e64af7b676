/// Finds the ceiling that limited a run, and how close the run came to it.
#pragma once

#include "kernels/run/workload.h"

namespace preheat::kernels::run {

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

/// Briefly measures the ceilings that apply to `cost`, and returns the highest floor of any rank
/// for all but the network. It allocates about `device_bytes`, so that a run that fitted in a cache
/// is held to that cache. Every rank must call it. Throws WrongAnswer when a probe fails.
[[nodiscard]] Floors measure_floors(const SampleCost& cost, std::uint64_t device_bytes,
                                    mpi::Team& team, backend::Device& device);

}  // namespace preheat::kernels::run
