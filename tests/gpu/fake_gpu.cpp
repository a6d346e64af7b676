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
#include "kernels/backend/cpu/cpu_device.h"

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

template <typename Real>
class FaultyKernels final : public CpuKernels<Real> {
  using Sound = CpuKernels<Real>;

 public:
  FaultyKernels(std::string fault, Pace& pace) : Sound(1), fault_(std::move(fault)), pace_(pace) {}

  using Sound::fill;
  void fill(Segment<Real> segment) override {
    Sound::fill(segment);
    if (fault_ == "flipped_element") flip_last_bit(segment.elements[segment.count / 2]);
  }

  void start_fold(Fold fold, Segment<Real> segment) override {
    read(segment, [&] { Sound::start_fold(fold, segment); });
  }

  void start_dot(Segment<Real> segment, const Real* factors) override {
    read(
        segment, [&] { Sound::start_dot(segment, factors); }, 2);
  }

  void start_chained_sum(Segment<Real> segment, int links) override {
    read(
        segment, [&] { Sound::start_chained_sum(segment, links); }, 1, 2 * links);
  }

  void start_exact_sum(Segment<Real> segment) override {
    read(segment, [&] { Sound::start_exact_sum(segment); });
  }

  [[nodiscard]] std::vector<std::string> shapes(int /*sweeps*/, bool /*is_3d*/) const override {
    if (!has_variants()) return {"sound blocks"};
    return {"slow blocks", "fast blocks"};
  }

  void run_pass(Tile<Real> from, Real* to, const Pass& pass) override {
    count_launch();
    if (fault_ == "lost_sweep" && launches_ == 3) return;
    pace_.run([&] {
      Sound::run_pass(from, to, pass);
      const int waste = has_variants() && pass.shape == 0 ? 2 : 1;
      return Pace::Cost{2 * waste * bytes_of(from.width * from.height * from.depth)};
    });
    if (fault_ == "flipped_cell" && launches_ == 3) flip_last_bit(to[5]);
    if (fault_ == "wrong_arithmetic") to[0] += 1;
  }

  [[nodiscard]] double squared_norm() override {
    return Sound::squared_norm() * (fault_ == "wrong_norm" ? 1.01 : 1);
  }

  void copy(Tile<Real> from, Tile<Real> to) override {
    Sound::copy(from, to);
    if (fault_ == "broken_halo") to.cells[to.width / 2] += 1;
  }

  double start_chains(int batches) override {
    count_launch();
    // A simulated batch stands for far more work than the CPU does for it.
    constexpr double simulated_batch = 1e10;
    double operations = 0;
    pace_.run([&] {
      operations = Sound::start_chains(pace_.is_simulated() ? 1 : batches);
      if (pace_.is_simulated()) operations = simulated_batch * batches;
      return Pace::Cost{.fp32_operations = operations * sizeof(Real) / sizeof(float)};
    });
    return operations;
  }

  [[nodiscard]] std::uint64_t take_wrong_chains() override {
    return Sound::take_wrong_chains() + (fault_ == "wrong_chain" ? 1 : 0);
  }

  void reference_sweep(Tile<Real> from, Real* to) override {
    Sound::reference_sweep(from, to);
    if (fault_ == "wrong_arithmetic") to[0] += 1;
  }

 private:
  static double bytes_of(std::int64_t values) { return static_cast<double>(values) * sizeof(Real); }

  template <typename Work>
  void read(Segment<Real>& segment, const Work& work, int arrays = 1, int operations = 0) {
    count_launch();
    if (fault_ == "skipped_element") --segment.count;
    pace_.run([&] {
      work();
      return Pace::Cost{arrays * bytes_of(segment.count), operations * bytes_of(segment.count) / 4};
    });
  }

  void count_launch() {
    if (++launches_ != 3) return;
    if (fault_ == "failed_launch") throw std::runtime_error("the GPU fell off the bus");
    if (fault_ == "crash") std::raise(SIGKILL);
    while (fault_ == "hang") pause();
  }

  std::string fault_;
  Pace& pace_;
  int launches_ = 0;
};

class FakeGpu final : public CpuDevice {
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

  [[nodiscard]] DeviceFacts facts() const override {
    return {"Fake GPU", "GPU-fake-" + std::to_string(index_), 1e12, "fake", has_variants()};
  }

  [[nodiscard]] std::uint64_t free_bytes() const override {
    auto bytes = parse_number<std::uint64_t>(setting("FAKE_GPU_FREE_BYTES")).value_or(1 << 30);
    for (const auto& allocation : allocations_) bytes -= allocation.second;
    return bytes;
  }

  void load_kernels() override {
    if (fault_ == "no_code") throw NoCodeForGpu("this build has no code for sm_999");
  }

  [[nodiscard]] Memory allocate(std::uint64_t bytes) override {
    if (fault_ == "no_memory" || bytes > free_bytes())
      throw std::runtime_error("the GPU is out of memory");
    auto memory = CpuDevice::allocate(bytes);
    allocations_[static_cast<const char*>(memory.get())] = bytes;
    return {memory.release(), [this, release = memory.get_deleter()](void* address) {
              allocations_.erase(static_cast<const char*>(address));
              release(address);
            }};
  }

  [[nodiscard]] Memory allocate_staging(std::uint64_t bytes) override {
    return CpuDevice::allocate(bytes);
  }

  [[nodiscard]] int peer_count() const override { return selected_gpu() ? 0 : gpu_count() - 1; }

  [[nodiscard]] PeerMemory allocate_on_peer(int peer, std::uint64_t bytes) override {
    return {"GPU-fake-" + std::to_string(peer < index_ ? peer : peer + 1), false,
            CpuDevice::allocate(bytes)};
  }

  void copy_in(Queue queue, void* to, const void* from, std::uint64_t bytes) override {
    pace_.run([&] {
      CpuDevice::copy_in(queue, to, from, bytes);
      const auto moved = static_cast<double>(bytes);
      return owns(to) && owns(from) ? Pace::Cost{2 * moved} : Pace::Cost{.link_bytes = moved};
    });
    // The sign of a double, which only a deep check's random bits ever set.
    if (fault_ == "stuck_bit" && owns(to) && owns(from)) static_cast<char*>(to)[7] &= 0x7f;
    if (fault_ == "broken_copy") static_cast<unsigned char*>(to)[bytes / 2] += 1;
  }

  [[nodiscard]] Kernels<float>& fp32() override { return fp32_; }
  [[nodiscard]] Kernels<double>& fp64() override { return fp64_; }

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

class FakeDriver final : public Driver {
 public:
  [[nodiscard]] int start() override {
    if (gpu_count() == 0) throw std::runtime_error("no GPU is visible");
    return selected_gpu() ? 1 : gpu_count();
  }

  [[nodiscard]] std::unique_ptr<Device> open(int index) override {
    index = selected_gpu().value_or(index);
    const int faulty =
        parse_number<int>(setting("FAKE_GPU_FAULTY_INDEX")).value_or(gpu_count() - 1);
    return std::make_unique<FakeGpu>(index, index == faulty ? setting("FAKE_GPU_FAULT") : "");
  }
};

}  // namespace
}  // namespace preheat::kernels

preheat::kernels::Driver* preheat_driver_1() {
  static preheat::kernels::FakeDriver driver;
  return &driver;
}
