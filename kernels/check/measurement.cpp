#include "kernels/check/measurement.h"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <array>
#include <optional>
#include <thread>

#include <fmt/core.h>

#include "common/checks/quantities.h"
#include "common/deadline.h"
#include "common/file.h"
#include "common/text.h"
#include "kernels/backend/patterns.h"
#include "kernels/check/memory_patterns.h"
#include "kernels/check/tensor_cores.h"
#include "kernels/probes/probes.h"
#include "kernels/reduce/kernels.h"
#include "kernels/run/spread.h"

namespace preheat::kernels::check {
namespace {

using namespace std::chrono_literals;
using Event = internal::MeasureEvent;
using probes::Format;
using v1::Figure;
/// Rates, in the unit of their quantity. None when the device lacks it.
using Samples = std::vector<double>;

/// Eight times the largest GPU cache, and long enough to read that a launch's cost is negligible.
constexpr std::uint64_t gpu_array_bytes = 2 * gibibyte;
constexpr std::uint64_t cpu_array_bytes = 256 * mebibyte;
constexpr std::uint64_t link_bytes = 16 * mebibyte;
constexpr auto arithmetic_sample = 2ms;
constexpr auto warm_up = 300ms;

Samples verified(probes::Probe probe) {
  if (!probe.failure.empty()) throw WrongAnswer(probe.failure);
  return std::move(probe.rates);
}

/// Another GPU's check may hang while it holds the lock, so after a while this continues without
/// it.
Descriptor lock_link(const std::string& lock_file) {
  auto lock = open_file(lock_file, O_RDWR | O_CREAT);
  const auto deadline = after(500ms);
  while (flock(lock.get(), LOCK_EX | LOCK_NB) != 0 && Clock::now() < deadline) {
    std::this_thread::sleep_for(1ms);
  }
  return lock;
}

class Measurer {
 public:
  Measurer(backend::Device& device, const internal::MeasureRequest& request,
           const AnnounceStage& announce)
      : device_(device),
        request_(request),
        announce_(announce),
        is_gpu_(device.facts().is_gpu()),
        samples_(request.thorough() ? 15 : 5),
        bytes_(std::min(is_gpu_ ? gpu_array_bytes : cpu_array_bytes, device.free_bytes() / 4)),
        memory_(device.allocate(bytes_)),
        array_{static_cast<float*>(memory_.get()),
               static_cast<std::int64_t>(bytes_ / sizeof(float)), 0},
        tensor_cores_(device) {}

  internal::Measurement run() {
    announce_(Event::KERNELS);
    device_.fp32().arrays.fill(array_);
    if (request_.thorough()) {
      announce_(Event::LOAD);
      std::ignore = load(warm_up);
    }
    run_probes();

    announce_(Event::KERNELS);
    // Rounding can hide a flip of an element's last bits from the sum.
    if (const auto altered = device_.fp32().arrays.count_altered(array_); altered > 0) {
      throw WrongAnswer(counted(altered, "value") + " changed in memory");
    }
    measurement_.set_verified_bytes(bytes_);
    measurement_.set_verified_compute_units(tensor_cores_.verified_units());
    if (request_.has_load_seconds()) test_free_memory();
    return measurement_;
  }

 private:
  struct LinkRates {
    Samples to_device;
    Samples to_host;
  };
  struct LoadRates {
    Samples bandwidth;
    Samples arithmetic;
    Samples tensor;
  };

  struct QuantityProbe {
    using Function = Samples (*)(Measurer&);
    /// Not an aggregate, so that a row without a function does not compile.
    constexpr QuantityProbe(checks::Quantity measured, Function function)
        : quantity(measured), measure(function) {}
    checks::Quantity quantity;
    Function measure;
  };

  void run_probes() {
    // If a change alters what a healthy device measures, raise the quantity's probe_version.
    static constexpr auto table = std::to_array<QuantityProbe>({
        {Figure::MEMORY_BANDWIDTH, [](Measurer& self) { return self.read_rates(); }},
        {Figure::FP32_ARITHMETIC, [](Measurer& self) { return self.arithmetic_rates<float>(); }},
        {Figure::FP64_ARITHMETIC, [](Measurer& self) { return self.arithmetic_rates<double>(); }},
        {Figure::HOST_TO_DEVICE, [](Measurer& self) { return self.link_rates().to_device; }},
        {Figure::DEVICE_TO_HOST, [](Measurer& self) { return self.link_rates().to_host; }},
        {Figure::SUSTAINED_BANDWIDTH, [](Measurer& self) { return self.hot_rates().bandwidth; }},
        {Figure::SUSTAINED_ARITHMETIC, [](Measurer& self) { return self.hot_rates().arithmetic; }},
        {Figure::TENSOR_FP64, [](Measurer& self) { return self.tensor_rates(Format::fp64); }},
        {Figure::TENSOR_FP32, [](Measurer& self) { return self.tensor_rates(Format::fp32); }},
        {Figure::TENSOR_TF32, [](Measurer& self) { return self.tensor_rates(Format::tf32); }},
        {Figure::TENSOR_FP16, [](Measurer& self) { return self.tensor_rates(Format::fp16); }},
        {Figure::TENSOR_BF16, [](Measurer& self) { return self.tensor_rates(Format::bf16); }},
        {Figure::TENSOR_FP8, [](Measurer& self) { return self.tensor_rates(Format::fp8); }},
        {Figure::TENSOR_INT8, [](Measurer& self) { return self.tensor_rates(Format::int8); }},
        {Figure::SUSTAINED_TENSOR, [](Measurer& self) { return self.hot_rates().tensor; }},
        // This process sees one GPU. measure_peer_copies runs in one that sees them all.
        {Figure::PEER_COPY, [](Measurer& /*self*/) { return Samples(); }},
    });
    static_assert(checks::covers_every_quantity(table),
                  "each Figure.Quantity needs a probe, in order");

    const auto run_rows = [&](bool deep_only) {
      for (std::size_t row = 0; row < table.size(); ++row) {
        const auto& spec = checks::quantities[row];
        if (spec.deep_only != deep_only) continue;
        if (spec.scope != checks::Scope::device && !is_gpu_) continue;
        announce_(spec.scope == checks::Scope::host_link ? Event::LINK : Event::KERNELS);
        record(spec.quantity, table[row].measure(*this));
      }
    };
    // The load comes last, so that it does not change the rates that quick checks measure too.
    run_rows(/*deep_only=*/false);
    if (request_.has_load_seconds()) run_rows(/*deep_only=*/true);
  }

  /// Other processes disturb most samples on a CPU, and can only slow them.
  void record(Figure::Quantity quantity, Samples rates) {
    if (rates.empty()) return;
    const auto spread = run::spread_of(std::move(rates));
    auto& figure = *measurement_.add_figures();
    figure.set_quantity(quantity);
    figure.set_value(is_gpu_ ? spread.median() : spread.maximum());
  }

  /// Plain streaming, which no cache and no fusing of passes can help.
  Samples read_rates() {
    const auto expected =
        static_cast<double>(backend::running_total(array_.count) - backend::running_total(0));
    Samples rates;
    for (int sample = -1; sample < samples_; ++sample) {
      device_.start_timer();
      device_.fp32().reduce.start_fold(backend::Fold::sum, array_);
      const auto time = device_.stop_timer();
      if (const double sum = device_.fp32().reduce.finish_fold(); sum != expected) {
        throw WrongAnswer(
            fmt::format("a sum over {} is {}, not {}", format_bytes(bytes_), sum, expected));
      }
      if (sample >= 0) rates.push_back(static_cast<double>(bytes_) / time.count());
    }
    return rates;
  }

  template <typename Real>
  Samples arithmetic_rates() {
    return verified(probes::probe_arithmetic<Real>(device_, samples_, arithmetic_sample));
  }

  Samples tensor_rates(Format format) { return tensor_cores_.measure(format, samples_); }

  /// One round trip measures both directions.
  const LinkRates& link_rates() {
    if (link_rates_) return *link_rates_;
    const auto lock = lock_link(request_.link_lock());
    auto link = probes::probe_host_link(device_, probes::HostMemory::pinned, samples_,
                                        std::min(link_bytes, bytes_));
    link_rates_ = {verified(std::move(link.to_device)), verified(std::move(link.to_host))};
    return *link_rates_;
  }

  /// Keeps memory and arithmetic busy in turn.
  LoadRates load(Seconds duration) {
    LoadRates rates;
    const auto end = after(duration);
    do {
      announce_(Event::KERNELS);
      rates.bandwidth.push_back(run::spread_of(read_rates()).median());
      rates.arithmetic.push_back(run::spread_of(arithmetic_rates<float>()).median());
    } while (Clock::now() < end);
    return rates;
  }

  /// Holds the GPU at its power limit. Reading memory in between heats that too, but leaves the
  /// tensor cores more power than they could sustain.
  Samples tensor_load(Seconds duration, bool reads_memory) {
    Samples rates;
    const auto end = after(duration);
    do {
      announce_(Event::KERNELS);
      rates.push_back(tensor_cores_.run_load_step());
      if (reads_memory) std::ignore = read_rates();
    } while (Clock::now() < end);
    return rates;
  }

  /// The rates in the last third of each part of the deep check's load, when the device is as hot
  /// as it gets. The tensor cores lower the clocks, so the other rates are measured after them.
  const LoadRates& hot_rates() {
    if (hot_rates_) return *hot_rates_;
    Seconds left(request_.load_seconds());
    Samples tensor;
    if (tensor_cores_.can_load()) {
      const auto share = left * 5 / 6;
      std::ignore = tensor_load(share * 2 / 3, /*reads_memory=*/true);
      announce_(Event::LOAD);
      tensor = tensor_load(share / 3, /*reads_memory=*/false);
      left -= share;
    }
    std::ignore = load(left * 2 / 3);
    if (tensor.empty()) announce_(Event::LOAD);
    hot_rates_ = load(left / 3);
    hot_rates_->tensor = std::move(tensor);
    return *hot_rates_;
  }

  /// A GPU's runtime needs a little of its memory, and other processes need the host's.
  void test_free_memory() {
    memory_.reset();
    const auto free = device_.free_bytes();
    const auto reserve = is_gpu_ ? std::min(free / 16, 512 * mebibyte) : free / 2;
    measurement_.set_verified_bytes(test_memory(device_, free - reserve, announce_));
  }

  backend::Device& device_;
  const internal::MeasureRequest& request_;
  const AnnounceStage& announce_;
  bool is_gpu_;
  int samples_;
  std::uint64_t bytes_;
  backend::Memory memory_;
  backend::Segment<float> array_;
  TensorCores tensor_cores_;
  std::optional<LinkRates> link_rates_;
  std::optional<LoadRates> hot_rates_;
  internal::Measurement measurement_;
};

}  // namespace

internal::Measurement measure_device(backend::Device& device,
                                     const internal::MeasureRequest& request,
                                     const AnnounceStage& announce) {
  return Measurer(device, request, announce).run();
}

}  // namespace preheat::kernels::check
