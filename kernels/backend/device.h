/// The interface of a back end, between preheat-bench and the modules that it loads.
///
/// nvcc and hipcc compile this header too, so it uses C++17 and its library alone. A back end
/// reports a failure by throwing a std::exception.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <vector>

#include "kernels/backend/kernel_set.h"

namespace preheat::kernels::backend {

struct DeviceFacts {
  std::string model;
  /// Empty for the CPU, whose memory is the host's.
  std::string gpu_uuid;
  std::optional<double> peak_bytes_per_second;
  /// Changes when the driver does.
  std::string driver;
  bool has_graphs = false;

  [[nodiscard]] bool is_gpu() const { return !gpu_uuid.empty(); }
};

/// The build lacks code for this GPU, which says nothing about the GPU's health.
class [[gnu::visibility("default")]] NoCodeForGpu : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

using Memory = std::unique_ptr<void, std::function<void(void*)>>;

/// Each runs its work in order, beside the others. Kernels and timers are in `compute`.
enum class Queue { compute, upload, download };

/// Memory on another GPU of this process.
struct PeerMemory {
  std::string gpu_uuid;
  /// Whether copies bypass the host.
  bool is_direct = false;
  Memory memory;
};

/// One GPU, or one rank's CPU cores.
class Device {
 public:
  virtual ~Device() = default;

  [[nodiscard]] virtual DeviceFacts facts() const = 0;
  [[nodiscard]] virtual std::uint64_t free_bytes() const = 0;

  /// Makes the kernels ready to launch, compiling them if the build has no native code.
  /// Throws NoCodeForGpu when it cannot do that either.
  virtual void load_kernels() = 0;
  virtual void launch_empty_kernel() = 0;

  /// Aligned to `row_alignment_bytes`.
  [[nodiscard]] virtual Memory allocate(std::uint64_t bytes) = 0;
  /// Host memory that `copy` reaches at full speed.
  [[nodiscard]] virtual Memory allocate_staging(std::uint64_t bytes) = 0;
  /// The other GPUs that this process sees.
  [[nodiscard]] virtual int peer_count() const = 0;
  [[nodiscard]] virtual PeerMemory allocate_on_peer(int peer, std::uint64_t bytes) = 0;

  /// Between any two of these, or from or to other host memory.
  virtual void copy_in(Queue queue, void* to, const void* from, std::uint64_t bytes) = 0;
  void copy(void* to, const void* from, std::uint64_t bytes) {
    copy_in(Queue::compute, to, from, bytes);
  }
  /// Holds later work in `then` back until the work so far in `first` is done.
  virtual void order(Queue first, Queue then) = 0;
  /// Returns when all work so far in the queue is done.
  virtual void wait_for(Queue queue) = 0;
  void wait() { wait_for(Queue::compute); }
  /// The compute queue as the vendor's libraries take it: a cudaStream_t or hipStream_t.
  [[nodiscard]] virtual void* native_stream() { return nullptr; }

  /// A function that does what `launches` does, as one graph where there are graphs. `launches`
  /// may only launch kernels, and must launch the same ones every time.
  [[nodiscard]] virtual std::function<void()> record(std::function<void()> launches) = 0;

  /// The timer runs on the device's own clock, in order with its work, and counts idle time too.
  virtual void start_timer() = 0;
  [[nodiscard]] virtual std::chrono::duration<double> stop_timer() = 0;
  /// The stopwatch adds up the stretches of work between `resume` and `pause`, which do not wait.
  virtual void resume_stopwatch() = 0;
  virtual void pause_stopwatch() = 0;
  /// Waits for the work, and sets the stopwatch back to zero.
  [[nodiscard]] virtual std::chrono::duration<double> take_stopwatch() = 0;

  [[nodiscard]] virtual KernelSet<float> fp32() = 0;
  [[nodiscard]] virtual KernelSet<double> fp64() = 0;
  /// Null for the CPU. The first call loads these kernels, which only a check needs.
  [[nodiscard]] virtual probes::TensorKernels* tensor() = 0;
};

template <typename Real>
[[nodiscard]] KernelSet<Real> kernels_of(Device& device) {
  if constexpr (std::is_same_v<Real, float>) {
    return device.fp32();
  } else {
    return device.fp64();
  }
}

/// A GPU vendor's runtime.
class Driver {
 public:
  virtual ~Driver() = default;

  /// Starts the driver and counts its GPUs. Throws, with the reason, when there is none.
  [[nodiscard]] virtual int start() = 0;
  /// Creates a context. The device belongs to the calling thread.
  [[nodiscard]] virtual std::unique_ptr<Device> open(int index) = 0;
};

}  // namespace preheat::kernels::backend

/// The one symbol that a module exports. Raise the number whenever this header, views.h or a kernel
/// interface changes, so that a module from another version is refused.
extern "C" [[gnu::visibility("default")]] preheat::kernels::backend::Driver* preheat_driver_5();
