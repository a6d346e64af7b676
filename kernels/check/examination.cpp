#include "kernels/check/examination.h"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <thread>

#include <fmt/core.h>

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

/// Eight times the largest GPU cache, and long enough to read that a launch's cost is lost in it.
constexpr std::uint64_t gpu_array_bytes = 2 * gibibyte;
constexpr std::uint64_t cpu_array_bytes = 256 * mebibyte;
constexpr std::uint64_t link_bytes = 16 * mebibyte;
constexpr auto arithmetic_sample = 2ms;
constexpr auto warm_up = 300ms;

std::vector<double> verified(probes::Probe probe) {
  if (!probe.failure.empty()) throw WrongAnswer(probe.failure);
  return std::move(probe.rates);
}

/// A neighbour may have hung with the lock, so after a while this goes on without it.
Descriptor take_turn(const std::string& lock_file) {
  auto lock = open_file(lock_file, O_RDWR | O_CREAT);
  const auto deadline = after(500ms);
  while (flock(lock.get(), LOCK_EX | LOCK_NB) != 0 && Clock::now() < deadline) {
    std::this_thread::sleep_for(1ms);
  }
  return lock;
}

class Examination {
 public:
  Examination(backend::Device& device, const internal::MeasureRequest& request,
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
    record(Figure::MEMORY_BANDWIDTH, read_rates());
    record(Figure::FP32_ARITHMETIC, arithmetic_rates<float>());
    record(Figure::FP64_ARITHMETIC, arithmetic_rates<double>());
    if (is_gpu_) measure_link();
    if (request_.has_load_seconds()) sustain(Seconds(request_.load_seconds()));

    announce_(Event::KERNELS);
    // Rounding can hide a flip of an element's last bits from the sum.
    if (const auto altered = device_.fp32().arrays.count_altered(array_); altered > 0) {
      throw WrongAnswer(counted(altered, "value") + " changed in memory");
    }
    measurement_.set_verified_bytes(bytes_);
    if (request_.has_load_seconds()) cover_memory();
    return measurement_;
  }

 private:
  struct LoadRates {
    std::vector<double> bandwidth;
    std::vector<double> arithmetic;
  };

  /// Other processes disturb most samples on a CPU, and can only slow them.
  void record(Figure::Quantity quantity, std::vector<double> rates) {
    const auto spread = run::spread_of(std::move(rates));
    auto& figure = *measurement_.add_figures();
    figure.set_quantity(quantity);
    figure.set_value(is_gpu_ ? spread.median() : spread.maximum());
  }

  /// Plain streaming, which no cache and no fusing of passes can help.
  std::vector<double> read_rates() {
    const auto expected =
        static_cast<double>(backend::running_total(array_.count) - backend::running_total(0));
    std::vector<double> rates;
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
  std::vector<double> arithmetic_rates() {
    return verified(probes::probe_arithmetic<Real>(device_, samples_, arithmetic_sample));
  }

  void measure_link() {
    announce_(Event::LINK);
    const auto turn = take_turn(request_.link_lock());
    auto link = probes::probe_host_link(device_, probes::HostMemory::pinned, samples_,
                                        std::min(link_bytes, bytes_));
    record(Figure::HOST_TO_DEVICE, verified(std::move(link.to_device)));
    record(Figure::DEVICE_TO_HOST, verified(std::move(link.to_host)));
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

  /// Only the last third counts: by then the device is as hot as it gets.
  void sustain(Seconds duration) {
    std::ignore = load(duration * 2 / 3);
    announce_(Event::LOAD);
    auto rates = load(duration / 3);
    record(Figure::SUSTAINED_BANDWIDTH, std::move(rates.bandwidth));
    record(Figure::SUSTAINED_ARITHMETIC, std::move(rates.arithmetic));
  }

  /// A GPU's runtime needs a little of its memory. The host's is everybody's.
  void cover_memory() {
    memory_.reset();
    const auto free = device_.free_bytes();
    const auto spared = is_gpu_ ? std::min(free / 16, 512 * mebibyte) : free / 2;
    measurement_.set_verified_bytes(test_memory(device_, free - spared, announce_));
  }

  backend::Device& device_;
  const internal::MeasureRequest& request_;
  const AnnounceStage& announce_;
  bool is_gpu_;
  int samples_;
  std::uint64_t bytes_;
  backend::Memory memory_;
  backend::Segment<float> array_;
  internal::Measurement measurement_;
};

}  // namespace

internal::Measurement examine(backend::Device& device, const internal::MeasureRequest& request,
                              const AnnounceStage& announce) {
  return Examination(device, request, announce).run();
}

}  // namespace preheat::kernels::check
