/// Launches the kernels that write and verify arrays.
#pragma once

#include "kernels/gpu/plain.cuh"
#include "kernels/gpu/results.cuh"

namespace preheat::kernels::gpu {

template <typename Real>
class ArrayKernels final : public backend::ArrayKernels<Real> {
 public:
  explicit ArrayKernels(Stream stream) : stream_(stream), results_(stream) {}

  void fill(backend::Segment<Real> segment) override {
    launch_plain(stream_, fill_segment_kernel<Real>, plain_blocks(segment.count), segment);
  }

  [[nodiscard]] std::uint64_t count_altered(backend::Segment<Real> segment) override {
    launch_plain(stream_, count_altered_kernel<Real>, plain_blocks(segment.count), segment,
                 &results_->tally);
    return results_.take(&results_->tally);
  }

 private:
  struct Fields {
    Tally tally;
  };

  Stream stream_;
  Results<Fields> results_;
};

}  // namespace preheat::kernels::gpu
