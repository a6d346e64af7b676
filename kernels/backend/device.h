/// What a back end offers: the seam between preheat-bench and the modules that it loads.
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

#include "kernels/backend/exact_sum.h"
#include "kernels/backend/operators.h"
#include "kernels/backend/views.h"

namespace preheat::kernels {

/// A device's kernels in one precision. Calls run in order, and may return before their work is
/// done unless they return a value. No view is empty. A view may lie in staging memory too.
template <typename Real>
class Kernels {
 public:
  virtual ~Kernels() = default;

  // The kernels that are measured.

  /// Folds at most `exact_run_length` elements in Real before it carries on in double. All folds
  /// up to a `finish_fold` go into one result, so they must have the same operator.
  virtual void start_fold(Fold fold, Segment<Real> segment) = 0;
  /// A sum, of the products with as many `factors`.
  virtual void start_dot(Segment<Real> segment, const Real* factors) = 0;
  /// A sum, of the elements after `links` multiply-adds that each add 1.
  virtual void start_chained_sum(Segment<Real> segment, int links) = 0;
  [[nodiscard]] virtual double finish_fold() = 0;
  void start_sum(Segment<Real> segment) { start_fold(Fold::sum, segment); }
  [[nodiscard]] double finish_sum() { return finish_fold(); }

  /// All sums up to a `finish_exact_sum` go into one result.
  virtual void start_exact_sum(Segment<Real> segment) = 0;
  [[nodiscard]] virtual ExactSum finish_exact_sum() = 0;

  /// Jacobi sweeps. `to` is the first cell of a tile that is laid out like `from`.
  virtual void run_pass(Tile<Real> from, Real* to, const Pass& pass) = 0;
  void sweep(Tile<Real> from, Real* to) { run_pass(from, to, {}); }
  /// A name for each launch shape that such a pass can have.
  [[nodiscard]] virtual std::vector<std::string> shapes(int sweeps, bool is_3d) const = 0;
  virtual void clear_norm() = 0;
  [[nodiscard]] virtual double squared_norm() = 0;
  /// Between tiles of the same size and any layout.
  virtual void copy(Tile<Real> from, Tile<Real> to) = 0;

  /// Runs the chains of chains.h in every lane of the device, and gives the count of operations.
  virtual double start_chains(int batches) = 0;
  /// How many chains have ended on a wrong value since the last call.
  [[nodiscard]] virtual std::uint64_t take_wrong_chains() = 0;

  // Plain kernels, which make the data and check the answers. They share no code with those above.

  virtual void fill(Segment<Real> segment) = 0;
  /// How many elements are no longer what `fill` wrote.
  [[nodiscard]] virtual std::uint64_t count_altered(Segment<Real> segment) = 0;
  virtual void fill(Tile<Real> tile) = 0;
  virtual void reference_sweep(Tile<Real> from, Real* to) = 0;
  /// The sum of the squares of the differences from a tile that is laid out alike.
  [[nodiscard]] virtual double squared_distance(Tile<Real> tile, const Real* other) = 0;
  /// The sum of `digest_term` over the cells.
  [[nodiscard]] virtual std::uint64_t digest(Tile<Real> tile) = 0;
};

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

/// One GPU, or one rank's share of the CPU.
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

  [[nodiscard]] virtual Kernels<float>& fp32() = 0;
  [[nodiscard]] virtual Kernels<double>& fp64() = 0;
};

template <typename Real>
[[nodiscard]] Kernels<Real>& kernels_of(Device& device) {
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

}  // namespace preheat::kernels

/// The one symbol that a module exports. Raise the number whenever this header or views.h changes
/// shape, so that a stale module is refused instead of misread.
extern "C" [[gnu::visibility("default")]] preheat::kernels::Driver* preheat_driver_1();
