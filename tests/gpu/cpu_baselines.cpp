/// Measures what the CPU's kernels are held against: plain OpenMP loops in the style of STREAM.
///
/// It uses preheat-bench's threads and pages, and prints the median rates as JSON.

#include <algorithm>
#include <vector>

#include "common/error.h"
#include "kernels/backend/host_limits.h"
#include "kernels/backend/partition.h"
#include "kernels/cpu/cpu_device.h"

#ifdef __x86_64__
#define WIDEST_VECTORS [[gnu::target_clones("avx512f", "avx2", "default")]]
#else
#define WIDEST_VECTORS
#endif

namespace preheat::kernels {
namespace {

constexpr std::uint64_t count = 1 << 28;

WIDEST_VECTORS double sum_of(const double* values, std::uint64_t length) {
  double sum = 0;
#pragma omp simd reduction(+ : sum)
  for (std::uint64_t index = 0; index < length; ++index) sum += values[index];
  return sum;
}

/// STREAM's "scale": its "copy" would be compiled into a call of memcpy.
WIDEST_VECTORS void scale(const double* from, double* to, std::uint64_t length) {
#pragma omp simd
  for (std::uint64_t index = 0; index < length; ++index) to[index] = 3 * from[index];
}

template <typename Work>
double median_rate(backend::Device& device, double bytes, const Work& work) {
  std::vector<double> rates(11);
  for (auto& rate : rates) {
    device.start_timer();
    work();
    rate = bytes / device.stop_timer().count();
  }
  std::ranges::sort(rates);
  return rates[rates.size() / 2];
}

int measure() {
  const auto processor = cpu::find_processor();
  const auto plan = cpu::plan_threads(processor.cores, {.quota = backend::cpu_quota()});
  cpu::CpuDevice device(processor.model, plan);
  constexpr double bytes = count * sizeof(double);
  const auto first = device.allocate(count * sizeof(double));
  const auto second = device.allocate(count * sizeof(double));
  auto* from = static_cast<double*>(first.get());
  auto* to = static_cast<double*>(second.get());
  for (auto* array : {from, to})
    device.fp64().arrays.fill(backend::Segment<double>{array, count, 0});

  const auto in_parallel = [&](const auto& work) {
#pragma omp parallel for num_threads(plan.threads) schedule(static)
    for (int thread = 0; thread < plan.threads; ++thread) {
      work(thread, backend::part_of(count, plan.threads, thread));
    }
  };
  std::vector<double> sums(plan.threads);
  const double sum_rate = median_rate(device, bytes, [&] {
    in_parallel([&](int thread, backend::Part part) {
      sums[thread] = sum_of(from + part.first, part.count);
    });
  });
  const double scale_rate = median_rate(device, 2 * bytes, [&] {
    in_parallel(
        [&](int, backend::Part part) { scale(from + part.first, to + part.first, part.count); });
  });
  if (sums[0] <= 0 || to[count - 1] != 3 * from[count - 1]) {
    fail(Fault::unavailable, "the loops gave a wrong answer");
  }
  const double copy_rate =
      median_rate(device, 2 * bytes, [&] { device.copy(to, from, count * sizeof(double)); });
  fmt::print(R"({{"threads": {}, "sum": {}, "scale": {}, "memcpy": {}}})"
             "\n",
             plan.threads, sum_rate, scale_rate, copy_rate);
  return 0;
}

}  // namespace
}  // namespace preheat::kernels

int main() { return preheat::run_program("preheat-cpu-baselines", preheat::kernels::measure); }
