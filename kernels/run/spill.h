/// Keeps on the GPU what fits there, and streams the rest through it from the host's memory.
#pragma once

#include <cstdint>

#include "kernels/backend/device.h"
#include "kernels/backend/partition.h"
#include "kernels/run/capacity.h"

namespace preheat::kernels::run {

/// A rank's data: some buffers of the same length, which can be cut between any two units.
struct Buffers {
  std::uint64_t units = 0;
  std::uint64_t unit_bytes = 1;
  /// What a buffer or a piece of one takes besides its units, such as a halo.
  std::uint64_t extra_bytes = 0;
  std::uint64_t count = 1;

  [[nodiscard]] std::uint64_t bytes_of(std::uint64_t piece_units) const {
    if (piece_units == 0) return 0;
    return saturating_add(saturating_multiply(piece_units, unit_bytes), extra_bytes);
  }
};

/// The first units of each buffer stay on the device. The others pass through two windows there, a
/// chunk at a time.
struct SpillPlan {
  std::uint64_t resident_units = 0;
  std::uint64_t spilled_units = 0;
  std::uint64_t chunk_units = 0;
  MemoryNeed need;

  [[nodiscard]] std::uint64_t chunks() const {
    return spilled_units == 0 ? 0 : (spilled_units - 1) / chunk_units + 1;
  }
  /// Counted from the first spilled unit.
  [[nodiscard]] backend::Part chunk(std::uint64_t index) const {
    return backend::part_of(spilled_units, chunks(), index);
  }
  /// The resident units to work on while that chunk travels.
  [[nodiscard]] backend::Part resident_part(std::uint64_t index) const {
    return backend::part_of(resident_units, chunks(), index);
  }
};

/// The need exceeds the allowance when spilling is not allowed, or not even the windows fit.
[[nodiscard]] SpillPlan plan_spill(const Buffers& buffers, const Allowance& allowance);

/// Works on each chunk while the next is uploaded and the last downloaded. Chunk N uses the windows
/// numbered N % 2. Each function gets the chunk's number, and must use the queue of its name.
template <typename Upload, typename Compute, typename Download>
void stream_chunks(backend::Device& device, std::uint64_t chunks, const Upload& upload,
                   const Compute& compute, const Download& download) {
  for (std::uint64_t tick = 0; tick < chunks + 2; ++tick) {
    // The copies are released first, so that they never wait for each other.
    device.order(backend::Queue::compute, backend::Queue::upload);
    device.order(backend::Queue::compute, backend::Queue::download);
    device.order(backend::Queue::upload, backend::Queue::compute);
    device.order(backend::Queue::download, backend::Queue::compute);
    if (tick < chunks) upload(tick);
    if (tick >= 1 && tick <= chunks) compute(tick - 1);
    if (tick >= 2) download(tick - 2);
  }
  device.order(backend::Queue::download, backend::Queue::compute);
}

}  // namespace preheat::kernels::run
