/// A back end that poses as a node's GPUs, computes on the CPU, and goes wrong on request. Tests
/// install it as cuda.so.
///
/// FAKE_GPUS                  How many there are.
/// CUDA_VISIBLE_DEVICES       GPU-fake-INDEX hides all the others.
/// FAKE_GPU_FREE_BYTES        Their size.
/// FAKE_GPU_FAULT             What is wrong with the last one, or with FAKE_GPU_FAULTY_INDEX.
/// FAKE_GPU_BYTES_PER_SECOND  Their memory's speed; the peak is 1e12. With it the timer is
///                            simulated: it counts nothing but work, at exactly the given speeds.
/// FAKE_GPU_FLOPS             Their fp32 speed then, by default 2e13. fp64 runs at half of it.
/// FAKE_GPU_LINK_BYTES_PER_SECOND  Their host link's speed then, by default 2.5e10.
/// FAKE_GPU_VARIANTS          When set, they have graphs, and a slow and a fast launch shape.
/// FAKE_GPU_SLOW              INDEX:PERCENT takes so much off all speeds of one GPU, simulated or
/// not.

#include <unistd.h>

#include <bit>
#include <csignal>
#include <cstdlib>
#include <map>
#include <stdexcept>
#include <thread>

#include "common/text.h"
#include "common/units.h"
#include "kernels/cpu/cpu_device.h"

namespace preheat::kernels {
namespace {

std::string setting(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

int gpu_count() { return parse_number<int>(setting("FAKE_GPUS")).value_or(1); }

bool has_variants() { return !setting("FAKE_GPU_VARIANTS").empty(); }

std::optional<int> selected_gpu() {
  const auto visible = setting("CUDA_VISIBLE_DEVICES");
  return visible.starts_with("GPU-fake-") ? parse_number<int>(visible.substr(9)) : std::nullopt;
}

template <typename Real>
void flip_last_bit(Real& value) {
  using Bits = std::conditional_t<sizeof(Real) == 4, std::uint32_t, std::uint64_t>;
  value = std::bit_cast<Real>(std::bit_cast<Bits>(value) ^ 1U);
}

/// One GPU's speeds, and the time that its work has taken at them.
class Pace {
 public:
  explicit Pace(int index) {
    const auto slow = setting("FAKE_GPU_SLOW");
    const auto words = split(slow, ":");
    if (words.size() == 2 && words[0] == std::to_string(index)) {
      stretch_ = 100 / (100 - parse_number<double>(words[1]).value());
    }
  }

  [[nodiscard]] bool is_simulated() const { return memory_ > 0; }
  [[nodiscard]] Seconds now() const {
    return is_simulated() ? simulated_ : std::chrono::steady_clock::now().time_since_epoch();
  }

  struct Cost {
    double memory_bytes = 0;
    double fp32_operations = 0;
    double link_bytes = 0;
  };

  /// `work` gives its cost.
  template <typename Work>
  void run(const Work& work) {
    const auto started = now();
    const Cost cost = work();
    if (is_simulated()) {
      simulated_ += stretch_ * Seconds(std::max({cost.memory_bytes / memory_,
                                                 cost.fp32_operations / arithmetic_,
                                                 cost.link_bytes / link_}));
    } else if (stretch_ > 1) {
      std::this_thread::sleep_for((now() - started) * (stretch_ - 1));
    }
  }

 private:
  double memory_ = parse_number<double>(setting("FAKE_GPU_BYTES_PER_SECOND")).value_or(0);
  double arithmetic_ = parse_number<double>(setting("FAKE_GPU_FLOPS")).value_or(2e13);
  double link_ = parse_number<double>(setting("FAKE_GPU_LINK_BYTES_PER_SECOND")).value_or(2.5e10);
  double stretch_ = 1;
  Seconds simulated_{};
};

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
        fp64_(fault, pace_) {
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

  [[nodiscard]] int peer_count() const override { return selected_gpu() ? 0 : gpu_count() - 1; }

  [[nodiscard]] backend::PeerMemory allocate_on_peer(int peer, std::uint64_t bytes) override {
    return {"GPU-fake-" + std::to_string(peer < index_ ? peer : peer + 1), false,
            cpu::CpuDevice::allocate(bytes)};
  }

  void copy_in(backend::Queue queue, void* to, const void* from, std::uint64_t bytes) override {
    pace_.run([&] {
      cpu::CpuDevice::copy_in(queue, to, from, bytes);
      const auto moved = static_cast<double>(bytes);
      return owns(to) && owns(from) ? Pace::Cost{2 * moved} : Pace::Cost{.link_bytes = moved};
    });
    // The sign of a double, which only a deep check's random bits ever set.
    if (fault_ == "stuck_bit" && owns(to) && owns(from)) static_cast<char*>(to)[7] &= 0x7f;
    if (fault_ == "broken_copy") static_cast<unsigned char*>(to)[bytes / 2] += 1;
  }

  [[nodiscard]] backend::KernelSet<float> fp32() override { return fp32_.as_set(); }
  [[nodiscard]] backend::KernelSet<double> fp64() override { return fp64_.as_set(); }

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
  std::map<const char*, std::uint64_t> allocations_;
};

class FakeDriver final : public backend::Driver {
 public:
  [[nodiscard]] int start() override {
    if (gpu_count() == 0) throw std::runtime_error("no GPU is visible");
    return selected_gpu() ? 1 : gpu_count();
  }

  [[nodiscard]] std::unique_ptr<backend::Device> open(int index) override {
    index = selected_gpu().value_or(index);
    const int faulty =
        parse_number<int>(setting("FAKE_GPU_FAULTY_INDEX")).value_or(gpu_count() - 1);
    return std::make_unique<FakeGpu>(index, index == faulty ? setting("FAKE_GPU_FAULT") : "");
  }
};

}  // namespace
}  // namespace preheat::kernels

preheat::kernels::backend::Driver* preheat_driver_2() {
  static preheat::kernels::FakeDriver driver;
  return &driver;
}
