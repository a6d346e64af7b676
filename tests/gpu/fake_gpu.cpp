/// A back end that poses as a node's GPUs, computes on the CPU, and goes wrong on request. Tests
/// install it as cuda.so.
///
/// FAKE_GPUS                  How many there are.
/// CUDA_VISIBLE_DEVICES       A list of GPU-fake-INDEX hides all the others.
/// FAKE_GPU_FREE_BYTES        Their size.
/// FAKE_GPU_FAULT             What is wrong with the last one, or with FAKE_GPU_FAULTY_INDEX.
/// FAKE_GPU_BYTES_PER_SECOND  Their memory's speed; the peak is 1e12. With it the timer is
///                            simulated: it counts nothing but work, at exactly the given speeds.
/// FAKE_GPU_FLOPS             Their fp32 speed then, by default 2e13. fp64 runs at half of it.
/// FAKE_GPU_LINK_BYTES_PER_SECOND  Their host link's speed then, by default 2.5e10.
/// FAKE_GPU_PEER_BYTES_PER_SECOND  The speed of direct copies between them. Without it they go
///                            through the host, at 2.5e10.
/// FAKE_GPU_VARIANTS          When set, they have graphs, and a slow and a fast launch shape.
/// FAKE_GPU_SLOW              INDEX:PERCENT takes so much off all speeds of one GPU, simulated or
/// not.

#include <unistd.h>

#include <bit>
#include <csignal>
#include <cstdlib>
#include <map>
#include <numeric>
#include <stdexcept>

#include "common/text.h"
#include "common/units.h"
#include "kernels/cpu/cpu_device.h"
#include "tests/gpu/fake_pace.h"
#include "tests/gpu/fake_tensor_cores.h"

namespace preheat::kernels {
namespace {

int gpu_count() { return parse_number<int>(setting("FAKE_GPUS")).value_or(1); }

bool has_variants() { return !setting("FAKE_GPU_VARIANTS").empty(); }

std::vector<int> visible_gpus() {
  const auto names = setting("CUDA_VISIBLE_DEVICES");
  std::vector<int> indices;
  if (names.starts_with("GPU-fake-")) {
    for (const auto& name : split(names, ",")) {
      indices.push_back(parse_number<int>(name.substr(9)).value_or(-1));
    }
    if (std::ranges::count(indices, -1) == 0) return indices;
  }
  indices.resize(gpu_count());
  std::iota(indices.begin(), indices.end(), 0);
  return indices;
}

std::string fault_of(int index) {
  const int faulty = parse_number<int>(setting("FAKE_GPU_FAULTY_INDEX")).value_or(gpu_count() - 1);
  return index == faulty ? setting("FAKE_GPU_FAULT") : "";
}

template <typename Real>
void flip_last_bit(Real& value) {
  using Bits = std::conditional_t<sizeof(Real) == 4, std::uint32_t, std::uint64_t>;
  value = std::bit_cast<Real>(std::bit_cast<Bits>(value) ^ 1U);
}

/// What the kernels of one precision share: the fault, and the count of launches that triggers it.
class Injector {
 public:
  Injector(std::string fault, Pace& pace) : fault_(std::move(fault)), pace_(pace) {}

  [[nodiscard]] bool has(std::string_view fault) const { return fault_ == fault; }
  [[nodiscard]] bool strikes_now(std::string_view fault) const {
    return has(fault) && launches_ == 3;
  }
  [[nodiscard]] Pace& pace() const { return pace_; }

  void count_launch() {
    ++launches_;
    if (strikes_now("failed_launch")) throw std::runtime_error("the GPU fell off the bus");
    if (strikes_now("crash")) std::raise(SIGKILL);
    while (strikes_now("hang")) pause();
  }

  template <typename Real, typename Work>
  void read(backend::Segment<Real>& segment, const Work& work, int arrays = 1, int operations = 0) {
    count_launch();
    if (has("skipped_element")) --segment.count;
    pace_.run([&] {
      work();
      const double bytes = static_cast<double>(segment.count) * sizeof(Real);
      return Pace::Cost{arrays * bytes, operations * bytes / 4};
    });
  }

 private:
  std::string fault_;
  Pace& pace_;
  int launches_ = 0;
};

template <typename Real>
class FaultyArrays final : public cpu::ArrayKernels<Real> {
  using Sound = cpu::ArrayKernels<Real>;

 public:
  explicit FaultyArrays(Injector& injector) : Sound(1), injector_(injector) {}

  void fill(backend::Segment<Real> segment) override {
    Sound::fill(segment);
    if (injector_.has("flipped_element")) flip_last_bit(segment.elements[segment.count / 2]);
  }

 private:
  Injector& injector_;
};

template <typename Real>
class FaultyReduce final : public cpu::ReduceKernels<Real> {
  using Sound = cpu::ReduceKernels<Real>;

 public:
  explicit FaultyReduce(Injector& injector) : Sound(1), injector_(injector) {}

  void start_fold(backend::Fold fold, backend::Segment<Real> segment) override {
    injector_.read(segment, [&] { Sound::start_fold(fold, segment); });
  }

  void start_dot(backend::Segment<Real> segment, const Real* factors) override {
    const auto work = [&] { Sound::start_dot(segment, factors); };
    injector_.read(segment, work, 2);
  }

  void start_exact_sum(backend::Segment<Real> segment) override {
    injector_.read(segment, [&] { Sound::start_exact_sum(segment); });
  }

 private:
  Injector& injector_;
};

template <typename Real>
class FaultyStencil final : public cpu::StencilKernels<Real> {
  using Sound = cpu::StencilKernels<Real>;

 public:
  explicit FaultyStencil(Injector& injector) : Sound(1), injector_(injector) {}

  [[nodiscard]] std::vector<std::string> shapes(int /*sweeps*/, bool /*is_3d*/) const override {
    if (!has_variants()) return {"sound blocks"};
    return {"slow blocks", "fast blocks"};
  }

  void run_pass(backend::Tile<Real> from, Real* to, const stencil::Pass& pass) override {
    injector_.count_launch();
    if (injector_.strikes_now("lost_sweep")) return;
    injector_.pace().run([&] {
      Sound::run_pass(from, to, pass);
      const int waste = has_variants() && pass.shape == 0 ? 2 : 1;
      const auto cells = static_cast<double>(from.width * from.height * from.depth);
      return Pace::Cost{2 * waste * cells * sizeof(Real)};
    });
    if (injector_.strikes_now("flipped_cell")) flip_last_bit(to[5]);
    if (injector_.has("wrong_arithmetic")) to[0] += 1;
  }

  [[nodiscard]] double squared_norm() override {
    return Sound::squared_norm() * (injector_.has("wrong_norm") ? 1.01 : 1);
  }

  void copy(backend::Tile<Real> from, backend::Tile<Real> to) override {
    Sound::copy(from, to);
    if (injector_.has("broken_halo")) to.cells[to.width / 2] += 1;
  }

  void reference_sweep(backend::Tile<Real> from, Real* to) override {
    Sound::reference_sweep(from, to);
    if (injector_.has("wrong_arithmetic")) to[0] += 1;
  }

 private:
  Injector& injector_;
};

template <typename Real>
class FaultyProbes final : public cpu::ProbeKernels<Real> {
  using Sound = cpu::ProbeKernels<Real>;

 public:
  explicit FaultyProbes(Injector& injector) : Sound(1), injector_(injector) {}

  void start_chained_sum(backend::Segment<Real> segment, int links) override {
    const auto work = [&] { Sound::start_chained_sum(segment, links); };
    injector_.read(segment, work, 1, 2 * links);
  }

  double start_chains(int batches) override {
    injector_.count_launch();
    // A simulated batch stands for far more work than the CPU does for it.
    constexpr double simulated_batch = 1e10;
    auto& pace = injector_.pace();
    double operations = 0;
    pace.run([&] {
      operations = Sound::start_chains(pace.is_simulated() ? 1 : batches);
      if (pace.is_simulated()) operations = simulated_batch * batches;
      return Pace::Cost{.fp32_operations = operations * sizeof(Real) / sizeof(float)};
    });
    return operations;
  }

  [[nodiscard]] std::uint64_t take_wrong_chains() override {
    return Sound::take_wrong_chains() + (injector_.has("wrong_chain") ? 1 : 0);
  }

 private:
  Injector& injector_;
};

template <typename Real>
struct FaultyKernels {
  FaultyKernels(const std::string& fault, Pace& pace) : injector(fault, pace) {}

  [[nodiscard]] backend::KernelSet<Real> as_set() { return {arrays, probes, reduce, stencil}; }

  Injector injector;
  FaultyArrays<Real> arrays{injector};
  FaultyProbes<Real> probes{injector};
  FaultyReduce<Real> reduce{injector};
  FaultyStencil<Real> stencil{injector};
};

class FakeGpu final : public cpu::CpuDevice {
 public:
  FakeGpu(int index, const std::string& fault)
      : CpuDevice("", {}),
        index_(index),
        fault_(fault),
        pace_(index),
        fp32_(fault, pace_),
        fp64_(fault, pace_),
        tensor_(fault, pace_) {
    if (fault == "no_context") throw std::runtime_error("the GPU is busy");
  }

  [[nodiscard]] backend::DeviceFacts facts() const override {
    return {"Fake GPU", "GPU-fake-" + std::to_string(index_), 1e12, "fake", has_variants()};
  }

  [[nodiscard]] std::uint64_t free_bytes() const override {
    auto bytes = parse_number<std::uint64_t>(setting("FAKE_GPU_FREE_BYTES")).value_or(1 << 30);
    for (const auto& allocation : allocations_) bytes -= allocation.second;
    return bytes;
  }

  void load_kernels() override {
    if (fault_ == "no_code") throw backend::NoCodeForGpu("this build has no code for sm_999");
  }

  [[nodiscard]] backend::Memory allocate(std::uint64_t bytes) override {
    if (fault_ == "no_memory" || bytes > free_bytes())
      throw std::runtime_error("the GPU is out of memory");
    auto memory = cpu::CpuDevice::allocate(bytes);
    allocations_[static_cast<const char*>(memory.get())] = bytes;
    return {memory.release(), [this, release = memory.get_deleter()](void* address) {
              allocations_.erase(static_cast<const char*>(address));
              release(address);
            }};
  }

  [[nodiscard]] backend::Memory allocate_staging(std::uint64_t bytes) override {
    return cpu::CpuDevice::allocate(bytes);
  }

  [[nodiscard]] int peer_count() const override {
    return static_cast<int>(visible_gpus().size()) - 1;
  }

  [[nodiscard]] backend::PeerMemory allocate_on_peer(int peer, std::uint64_t bytes) override {
    auto others = visible_gpus();
    std::erase(others, index_);
    auto memory = cpu::CpuDevice::allocate(bytes);
    peer_memory_ = memory.get();
    peer_fault_ = fault_.empty() ? fault_of(others.at(peer)) : fault_;
    return {"GPU-fake-" + std::to_string(others.at(peer)),
            !setting("FAKE_GPU_PEER_BYTES_PER_SECOND").empty(),
            {memory.release(), [this, release = memory.get_deleter()](void* address) {
               peer_memory_ = nullptr;
               release(address);
             }}};
  }

  void copy_in(backend::Queue queue, void* to, const void* from, std::uint64_t bytes) override {
    const bool uses_peer = to == peer_memory_ || from == peer_memory_;
    const auto peer_has = [&](std::string_view fault) { return uses_peer && peer_fault_ == fault; };
    if (peer_has("failed_peer_copy")) throw std::runtime_error("the link to the peer is down");
    pace_.run([&] {
      cpu::CpuDevice::copy_in(queue, to, from, bytes);
      const auto moved = static_cast<double>(bytes);
      if (uses_peer)
        return Pace::Cost{.peer_bytes = peer_has("slow_peer_copy") ? 2 * moved : moved};
      return owns(to) && owns(from) ? Pace::Cost{2 * moved} : Pace::Cost{.link_bytes = moved};
    });
    if (peer_has("broken_peer_copy")) static_cast<unsigned char*>(to)[bytes / 2] += 1;
    // The sign of a double, which only a deep check's random bits ever set.
    if (fault_ == "stuck_bit" && owns(to) && owns(from)) static_cast<char*>(to)[7] &= 0x7f;
    if (fault_ == "broken_copy") static_cast<unsigned char*>(to)[bytes / 2] += 1;
  }

  [[nodiscard]] backend::KernelSet<float> fp32() override { return fp32_.as_set(); }
  [[nodiscard]] backend::KernelSet<double> fp64() override { return fp64_.as_set(); }
  [[nodiscard]] probes::TensorKernels* tensor() override { return &tensor_; }

 private:
  [[nodiscard]] Seconds now() const override { return pace_.now(); }

  [[nodiscard]] bool owns(const void* address) const {
    const auto* byte = static_cast<const char*>(address);
    auto found = allocations_.upper_bound(byte);
    return found != allocations_.begin() && (--found, byte < found->first + found->second);
  }

  int index_;
  std::string fault_;
  Pace pace_;
  FaultyKernels<float> fp32_;
  FaultyKernels<double> fp64_;
  FakeTensorCores tensor_;
  const void* peer_memory_ = nullptr;
  /// Of either end of the link.
  std::string peer_fault_;
  std::map<const char*, std::uint64_t> allocations_;
};

class FakeDriver final : public backend::Driver {
 public:
  [[nodiscard]] int start() override {
    if (gpu_count() == 0) throw std::runtime_error("no GPU is visible");
    return static_cast<int>(visible_gpus().size());
  }

  [[nodiscard]] std::unique_ptr<backend::Device> open(int index) override {
    index = visible_gpus().at(index);
    return std::make_unique<FakeGpu>(index, fault_of(index));
  }
};

}  // namespace
}  // namespace preheat::kernels

preheat::kernels::backend::Driver* preheat_driver_5() {
  static preheat::kernels::FakeDriver driver;
  return &driver;
}
