/// Measures what preheat's kernels are held against: CUB's sum, and the runtime's copies.
///
/// It uses preheat-bench's data and timer, and prints the median rates as JSON.

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <vector>

#include <cub/device/device_reduce.cuh>

#include "kernels/gpu/plain.cuh"
#include "kernels/gpu/resources.cuh"

namespace preheat::kernels::gpu {
namespace {

template <typename Work>
double median_seconds(Stream stream, int samples, const Work& work) {
  Timer timer(stream);
  std::vector<double> seconds;
  work();
  for (int sample = 0; sample < samples; ++sample) {
    finish(stream);
    timer.start();
    work();
    seconds.push_back(timer.stop().count());
  }
  std::sort(seconds.begin(), seconds.end());
  return seconds[seconds.size() / 2];
}

template <typename Real>
backend::Memory filled_array(std::int64_t count, Stream stream) {
  auto memory = device_memory(count * sizeof(Real), stream);
  fill_segment_kernel<Real><<<plain_blocks(count), plain_threads, 0, stream>>>(
      {static_cast<Real*>(memory.get()), count, 0});
  check_launch();
  return memory;
}

template <typename Real>
double cub_sum_rate(int count, Stream stream) {
  const auto input = filled_array<Real>(count, stream);
  const auto output = device_memory(sizeof(Real), stream);
  std::size_t scratch_bytes = 0;
  const auto sum = [&](void* scratch) {
    check(cub::DeviceReduce::Sum(scratch, scratch_bytes, static_cast<const Real*>(input.get()),
                                 static_cast<Real*>(output.get()), count, stream),
          "run CUB's sum");
  };
  sum(nullptr);
  const auto scratch = device_memory(scratch_bytes, stream);
  const double seconds = median_seconds(stream, 101, [&] { sum(scratch.get()); });

  Real total = 0;
  check(cudaMemcpy(&total, output.get(), sizeof total, cudaMemcpyDeviceToHost), "read the sum");
  const auto exact = static_cast<double>(backend::running_total(count) - backend::running_total(0));
  if (!(std::abs(total / exact - 1) < 1e-4)) throw std::runtime_error("CUB's sum is wrong");
  return static_cast<double>(count) * sizeof(Real) / seconds;
}

/// Bytes read plus bytes written. The copies go to and fro without a pause, as sweeps do.
template <typename Real>
double copy_rate(std::int64_t count, Stream stream) {
  constexpr int copies = 100;
  const auto bytes = count * sizeof(Real);
  auto from = filled_array<Real>(count, stream);
  auto to = device_memory(bytes, stream);
  const double seconds = median_seconds(stream, 5, [&] {
    for (int copy = 0; copy < copies; ++copy) {
      check(cudaMemcpyAsync(to.get(), from.get(), bytes, cudaMemcpyDeviceToDevice, stream), "copy");
      std::swap(from, to);
    }
  });
  return 2.0 * static_cast<double>(bytes) * copies / seconds;
}

/// Bytes a second from pinned memory to the GPU.
double upload_rate(Stream stream) {
  constexpr std::size_t bytes = 1 << 30;
  const auto host = pinned_memory(bytes);
  const auto device = device_memory(bytes, stream);
  return bytes / median_seconds(stream, 5, [&] {
           check(cudaMemcpyAsync(device.get(), host.get(), bytes, cudaMemcpyDefault, stream),
                 "copy");
         });
}

template <typename Real>
void print_rates(const char* precision, Stream stream) {
  std::printf(R"("%s": {"cub_sum": {)", precision);
  for (int exponent = 16; exponent <= 29; ++exponent) {
    // CUB is given the 32-bit count that it is usually called with.
    std::printf(R"(%s"%d": %.0f)", exponent == 16 ? "" : ", ", exponent,
                cub_sum_rate<Real>(1 << exponent, stream));
  }
  std::printf(R"(}, "copy": %.0f}, )", copy_rate<Real>(16384 * 16384, stream));
}

void measure() {
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, 0), "find a GPU");
  const auto stream = make_stream();
  std::printf(R"({"device": "%s", "gpu_uuid": "%s", )", properties.name,
              uuid(0, properties).c_str());
  print_rates<float>("fp32", stream.get());
  print_rates<double>("fp64", stream.get());
  std::printf("\"upload\": %.0f}\n", upload_rate(stream.get()));
}

}  // namespace
}  // namespace preheat::kernels::gpu

int main() {
  try {
    preheat::kernels::gpu::measure();
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "preheat-baselines: %s\n", error.what());
    return 3;
  }
}
