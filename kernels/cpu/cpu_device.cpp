#include "kernels/cpu/cpu_device.h"

#include <sys/mman.h>

#include <cstdlib>
#include <cstring>

#include "common/error.h"
#include "common/units.h"
#include "kernels/backend/host_limits.h"
#include "kernels/backend/partition.h"

namespace preheat::kernels::cpu {

CpuDevice::CpuDevice(std::string model, const ThreadPlan& plan)
    : model_(std::move(model)), threads_(plan.threads), fp32_{threads_}, fp64_{threads_} {
  // OpenMP keeps these threads, in this order, for every later team of the same size.
#pragma omp parallel for num_threads(threads_) schedule(static)
  for (int thread = 0; thread < threads_; ++thread) {
    if (!plan.cores.empty()) bind_this_thread(plan.cores[thread]);
  }
}

std::uint64_t CpuDevice::free_bytes() const { return backend::available_host_bytes(); }

void CpuDevice::launch_empty_kernel() {
  fp32_.reduce.start_fold(backend::Fold::sum, {});
  std::ignore = fp32_.reduce.finish_fold();
}

backend::Memory CpuDevice::allocate(std::uint64_t bytes) {
  constexpr std::uint64_t huge_page_bytes = 2 * mebibyte;
  const bool is_large = bytes >= huge_page_bytes;
  void* memory = nullptr;
  const int error =
      posix_memalign(&memory, is_large ? huge_page_bytes : backend::row_alignment_bytes, bytes);
  if (error != 0) {
    fail(Fault::unavailable, "cannot allocate {}: {}", format_bytes(bytes), describe_errno(error));
  }
  if (is_large) madvise(memory, bytes, MADV_HUGEPAGE);
  return {memory, [](void* allocated) { std::free(allocated); }};
}

backend::PeerMemory CpuDevice::allocate_on_peer(int /*peer*/, std::uint64_t /*bytes*/) {
  throw std::logic_error("a CPU has no peers");
}

void CpuDevice::copy_in(backend::Queue /*queue*/, void* to, const void* from, std::uint64_t bytes) {
  const int threads = bytes < 64 * kibibyte ? 1 : threads_;
#pragma omp parallel for num_threads(threads_) schedule(static) if (threads > 1)
  for (int thread = 0; thread < threads; ++thread) {
    const auto part = backend::part_of(bytes, threads, thread);
    std::memcpy(static_cast<char*>(to) + part.first, static_cast<const char*>(from) + part.first,
                part.count);
  }
}

}  // namespace preheat::kernels::cpu
