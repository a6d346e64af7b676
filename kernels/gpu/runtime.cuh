/// All that differs between CUDA and HIP. The rest of the GPU back end is written once.
#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>

#ifdef __HIP__
#include <hip/hip_runtime.h>
/// The runtime's name for something that the two spell alike: GPU(Malloc).
#define GPU(name) hip##name
/// A block's threads. CUDA also limits the registers so that `resident` blocks fit in an SM.
#define GPU_BLOCK_BOUNDS(threads, resident) __launch_bounds__(threads)
#else
#include <cuda_runtime.h>
#define GPU(name) cuda##name
#define GPU_BLOCK_BOUNDS(threads, resident) __launch_bounds__(threads, resident)
#endif

namespace preheat::kernels::gpu {

using Status = GPU(Error_t);
using Stream = GPU(Stream_t);

/// `action` completes "cannot ...".
inline void check(Status status, const char* action) {
  if (status == GPU(Success)) return;
  throw std::runtime_error(std::string("cannot ") + action + ": " + GPU(GetErrorString)(status));
}

inline void check_launch() { check(GPU(GetLastError)(), "launch a kernel"); }

/// The lanes of a wave (warp): 64 on CDNA, 32 on NVIDIA and RDNA. For device code only.
#if defined(__GFX9__) || defined(__gfx908__) || defined(__gfx90a__)
constexpr int wave_lanes = 64;
#else
constexpr int wave_lanes = 32;
#endif

inline std::string hexadecimal(const char* bytes, int count) {
  std::string text;
  for (int index = 0; index < count; ++index) {
    const auto byte = static_cast<unsigned char>(bytes[index]);
    text += {"0123456789abcdef"[byte / 16], "0123456789abcdef"[byte % 16]};
  }
  return text;
}

inline double memory_bandwidth(int kilohertz, int bus_bits, int transfers_per_cycle) {
  return 1e3 * kilohertz * transfers_per_cycle * bus_bits / 8;
}

#ifdef __HIP__

using Properties = hipDeviceProp_t;
constexpr const char* targets_option = "PREHEAT_HIP_ARCHITECTURES";
constexpr const char* driver_version_file = "/sys/module/amdgpu/version";

inline Status allocate_pinned(void** memory, std::size_t bytes) {
  return hipHostMalloc(memory, bytes, hipHostMallocMapped);
}
inline Status free_pinned(void* memory) { return hipHostFree(memory); }

inline bool means_no_code(Status status) {
  return status == hipErrorNoBinaryForGpu || status == hipErrorInvalidDeviceFunction;
}

inline Status instantiate(hipGraphExec_t* runnable, hipGraph_t graph) {
  return hipGraphInstantiate(runnable, graph, nullptr, nullptr, 0);
}

inline std::string architecture(const Properties& properties) { return properties.gcnArchName; }

/// The runtime aborts the process when it finds no code, so this has to be known beforehand.
inline bool may_have_code(const Properties& properties) {
  const auto name = architecture(properties);
  const auto processor = ',' + name.substr(0, name.find(':'));
  const std::string built = "," PREHEAT_HIP_TARGETS ",";
  return built.find(processor + ',') != std::string::npos ||
         built.find(processor + ':') != std::string::npos ||
         built.find("-generic") != std::string::npos;
}

/// The runtime's 16 bytes are hexadecimal digits already. A GPU without them goes by its address.
inline std::string uuid(int index, const Properties& /*properties*/) {
  hipUUID id{};
  if (hipDeviceGetUuid(&id, index) == hipSuccess) {
    const std::string digits(id.bytes, sizeof id.bytes);
    if (digits.find_first_not_of("0123456789abcdef") == std::string::npos) return "GPU-" + digits;
  }
  char address[32] = {};
  check(hipDeviceGetPCIBusId(address, sizeof address, index), "identify the GPU");
  return std::string("GPU-") + address;
}

/// Only for the HBM of CDNA. The clock that Radeon cards report is not their GDDR's data rate.
inline std::optional<double> peak_bandwidth(int /*index*/, const Properties& properties) {
  const auto name = architecture(properties);
  if (name.rfind("gfx9", 0) != 0) return std::nullopt;
  const bool is_hbm2 = name.rfind("gfx90", 0) == 0;
  return memory_bandwidth(properties.memoryClockRate, properties.memoryBusWidth, is_hbm2 ? 2 : 4);
}

template <typename Real>
__device__ Real shuffle_down(Real value, int lanes) {
  return __shfl_down(value, lanes);
}
template <typename Real>
__device__ Real shuffle_up(Real value, int lanes) {
  return __shfl_up(value, lanes);
}

/// A product that is never contracted into a later sum.
template <typename Real>
__device__ Real rounded_product(Real left, Real right) {
#pragma clang fp contract(off)
  return left * right;
}

__device__ inline void store_full(uint4* to, uint4 bits) { *to = bits; }
__device__ inline void store_streaming(uint4* to, uint4 bits) { *to = bits; }
__device__ inline uint4 load_read_only(const uint4* from) { return *from; }

/// Counts up to `last`, and then from 0 again. Whoever counts later sees this thread's stores.
__device__ inline unsigned count_in_order(unsigned* counter, unsigned last) {
  __threadfence();
  const unsigned before = atomicInc(counter, last);
  __threadfence();
  return before;
}

/// CDNA reaches its fp32 peak only with instructions that take a pair.
__device__ inline void multiply_add_both(float& first, float& second, float factor, float addend) {
#pragma clang fp contract(on)
  using Pair = float __attribute__((ext_vector_type(2)));
  const Pair pair = Pair{first, second} * factor + addend;
  first = pair.x;
  second = pair.y;
}

#else

using Properties = cudaDeviceProp;
constexpr const char* targets_option = "PREHEAT_CUDA_ARCHITECTURES";
constexpr const char* driver_version_file = "/sys/module/nvidia/version";

inline Status allocate_pinned(void** memory, std::size_t bytes) {
  return cudaHostAlloc(memory, bytes, cudaHostAllocMapped);
}
inline Status free_pinned(void* memory) { return cudaFreeHost(memory); }

inline bool means_no_code(Status status) {
  return status == cudaErrorNoKernelImageForDevice || status == cudaErrorInvalidDeviceFunction ||
         status == cudaErrorUnsupportedPtxVersion || status == cudaErrorJitCompilerNotFound ||
         status == cudaErrorJitCompilationDisabled;
}

inline Status instantiate(cudaGraphExec_t* runnable, cudaGraph_t graph) {
  return cudaGraphInstantiateWithFlags(runnable, graph, 0);
}

inline bool may_have_code(const Properties& /*properties*/) { return true; }

inline std::string architecture(const Properties& properties) {
  return "sm_" + std::to_string(10 * properties.major + properties.minor);
}

/// As NVML and nvidia-smi spell it.
inline std::string uuid(int /*index*/, const Properties& properties) {
  std::string text = "GPU";
  const char* bytes = properties.uuid.bytes;
  for (const int group : {4, 2, 2, 2, 6}) {
    text += '-' + hexadecimal(bytes, group);
    bytes += group;
  }
  return text;
}

inline std::optional<double> peak_bandwidth(int index, const Properties& properties) {
  int kilohertz = 0;
  check(cudaDeviceGetAttribute(&kilohertz, cudaDevAttrMemoryClockRate, index),
        "read the GPU's memory clock");
  return memory_bandwidth(kilohertz, properties.memoryBusWidth, 2);
}

template <typename Real>
__device__ Real shuffle_down(Real value, int lanes) {
  return __shfl_down_sync(0xffffffff, value, lanes);
}
template <typename Real>
__device__ Real shuffle_up(Real value, int lanes) {
  return __shfl_up_sync(0xffffffff, value, lanes);
}

__device__ inline float rounded_product(float left, float right) { return __fmul_rn(left, right); }
__device__ inline double rounded_product(double left, double right) {
  return __dmul_rn(left, right);
}

__device__ inline void store_full(uint4* to, uint4 bits) { __stwb(to, bits); }
/// The line is the first to leave the caches.
__device__ inline void store_streaming(uint4* to, uint4 bits) { __stcs(to, bits); }
__device__ inline uint4 load_read_only(const uint4* from) { return __ldg(from); }

__device__ inline unsigned count_in_order(unsigned* counter, unsigned last) {
  unsigned before = 0;
#if __CUDA_ARCH__ >= 700
  // __threadfence() is sequentially consistent, which costs more and is more than we need.
  asm volatile("atom.acq_rel.gpu.inc.u32 %0, [%1], %2;"
               : "=r"(before)
               : "l"(counter), "r"(last)
               : "memory");
#else
  __threadfence();
  before = atomicInc(counter, last);
  __threadfence();
#endif
  return before;
}

#endif

template <typename Real>
__device__ void multiply_add_both(Real& first, Real& second, Real factor, Real addend) {
  first = fma(first, factor, addend);
  second = fma(second, factor, addend);
}

/// The type that atomicAdd knows.
using Tally = unsigned long long;

/// What one thread moves with one instruction.
template <typename Real>
struct alignas(16) Pack {
  static constexpr int size = 16 / sizeof(Real);
  Real values[size];

  __device__ static Pack at(const Real* from) { return *reinterpret_cast<const Pack*>(from); }

  /// From memory that the kernel never writes, where `__restrict__` cannot say so.
  __device__ static Pack read_only(const Real* from) {
    const uint4 bits = load_read_only(reinterpret_cast<const uint4*>(from));
    Pack pack;
    __builtin_memcpy(pack.values, &bits, sizeof bits);
    return pack;
  }

  /// Assigning the struct would let nvcc store it value by value.
  template <bool is_streaming = false>
  __device__ void store(Real* to) const {
    uint4 bits;
    __builtin_memcpy(&bits, values, sizeof bits);
    if constexpr (is_streaming) {
      store_streaming(reinterpret_cast<uint4*>(to), bits);
    } else {
      store_full(reinterpret_cast<uint4*>(to), bits);
    }
  }

  template <bool is_streaming = false>
  __device__ void store_first(int count, Real* to) const {
    if (count == size) return store<is_streaming>(to);
#pragma unroll
    for (int index = 0; index < size - 1; ++index) {
      if (index < count) to[index] = values[index];
    }
  }
};

__host__ __device__ constexpr std::int64_t divide_up(std::int64_t count, std::int64_t group) {
  return (count + group - 1) / group;
}

}  // namespace preheat::kernels::gpu
