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
#include "kernels/probes/probes.h"
#include "kernels/reduce/kernels.h"
#include "kernels/run/spread.h"

namespace preheat::kernels::check {
namespace {

using namespace std::chrono_literals;
using Event = internal::MeasureEvent;
using v1::Figure;
/// Rates, in the unit of their quantity.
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
               static_cast<std::int64_t>(bytes_ / sizeof(float)), 0} {}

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
    });
    static_assert(checks::covers_every_quantity(table),
                  "each Figure.Quantity needs a probe, in order");

    for (std::size_t row = 0; row < table.size(); ++row) {
      const auto& spec = checks::quantities[row];
      const bool uses_link = spec.scope == checks::Scope::host_link;
      if ((uses_link && !is_gpu_) || (spec.deep_only && !request_.has_load_seconds())) continue;
      announce_(uses_link ? Event::LINK : Event::KERNELS);
      record(spec.quantity, table[row].measure(*this));
    }
  }

  /// Other processes disturb most samples on a CPU, and can only slow them.
  void record(Figure::Quantity quantity, Samples rates) {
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

  /// The rates in the last third of the deep check's load, when the device is as hot as it gets.
  const LoadRates& hot_rates() {
    if (hot_rates_) return *hot_rates_;
    const Seconds duration(request_.load_seconds());
    std::ignore = load(duration * 2 / 3);
    announce_(Event::LOAD);
    return hot_rates_.emplace(load(duration / 3));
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
