#include "kernels/probes/probes.h"

#include <algorithm>
#include <cstring>

#include <fmt/core.h>

#include "common/text.h"
#include "kernels/backend/patterns.h"
#include "kernels/probes/kernels.h"

namespace preheat::kernels::probes {
namespace {

/// `work` returns the amount that it did.
template <typename Work>
std::vector<double> rates_of(backend::Device& device, int samples, const Work& work) {
  work();
  std::vector<double> rates(samples);
  for (auto& rate : rates) {
    device.start_timer();
    const double amount = work();
    rate = amount / std::max(device.stop_timer().count(), 1e-9);
  }
  return rates;
}

/// A filled array, and room for a copy of it.
class CopyBuffers {
 public:
  CopyBuffers(backend::Device& device, std::uint64_t bytes)
      : count_(static_cast<std::int64_t>(std::max<std::uint64_t>(bytes / sizeof(float), 1))),
        kernels_(device.fp32().arrays),
        source_(device.allocate(this->bytes())),
        destination_(device.allocate(this->bytes())) {
    kernels_.fill(backend::Segment<float>{source(), count_, 0});
    kernels_.fill(backend::Segment<float>{destination(), count_, count_});
  }

  [[nodiscard]] std::uint64_t bytes() const { return count_ * sizeof(float); }
  [[nodiscard]] float* source() const { return static_cast<float*>(source_.get()); }
  [[nodiscard]] float* destination() const { return static_cast<float*>(destination_.get()); }

  [[nodiscard]] std::string failure(std::string_view route) const {
    const auto altered = kernels_.count_altered({destination(), count_, 0});
    return altered == 0 ? "" : fmt::format("{} changed in {}", counted(altered, "value"), route);
  }

 private:
  std::int64_t count_;
  backend::ArrayKernels<float>& kernels_;
  backend::Memory source_;
  backend::Memory destination_;
};

Probe verified_probe(std::vector<double> rates, const std::string& failure) {
  if (!failure.empty()) rates.clear();
  return {std::move(rates), failure};
}

/// The rates out to `place`, and back.
std::pair<Probe, Probe> round_trip(backend::Device& device, const CopyBuffers& buffers, void* place,
                                   int samples, std::string_view name) {
  const auto rates_between = [&](void* to, const void* from) {
    return rates_of(device, samples, [&] {
      device.copy(to, from, buffers.bytes());
      return static_cast<double>(buffers.bytes());
    });
  };
  auto out = rates_between(place, buffers.source());
  auto back = rates_between(buffers.destination(), place);
  const auto failure = buffers.failure(fmt::format("a round trip to {}", name));
  return {verified_probe(std::move(out), failure), verified_probe(std::move(back), failure)};
}

}  // namespace

template <typename Real>
Probe probe_arithmetic(backend::Device& device, int samples, Seconds duration) {
  auto& kernels = backend::kernels_of<Real>(device).probes;
  const double one_batch = kernels.start_chains(1);
  const double rate = rates_of(device, 1, [&] { return kernels.start_chains(1); }).front();
  const auto batches = static_cast<int>(std::min(rate * duration.count() / one_batch, 1e5)) + 1;
  auto rates = rates_of(device, samples, [&] { return kernels.start_chains(batches); });
  const auto wrong = kernels.take_wrong_chains();
  return verified_probe(std::move(rates),
                        wrong == 0 ? ""
                                   : fmt::format("{} of fp{} multiply-adds ended wrongly",
                                                 counted(wrong, "chain"), 8 * sizeof(Real)));
}

template Probe probe_arithmetic<float>(backend::Device&, int, Seconds);
template Probe probe_arithmetic<double>(backend::Device&, int, Seconds);

Probe probe_device_copy(backend::Device& device, int samples, std::uint64_t bytes) {
  const CopyBuffers buffers(device, bytes);
  auto rates = rates_of(device, samples, [&] {
    device.copy(buffers.destination(), buffers.source(), buffers.bytes());
    return 2 * static_cast<double>(buffers.bytes());
  });
  return verified_probe(std::move(rates), buffers.failure("a copy within the device's memory"));
}

LinkProbe probe_host_link(backend::Device& device, HostMemory kind, int samples,
                          std::uint64_t bytes) {
  const CopyBuffers buffers(device, bytes);
  const auto host =
      kind == HostMemory::pinned
          ? device.allocate_staging(buffers.bytes())
          : backend::Memory(operator new(buffers.bytes()), [](void* own) { operator delete(own); });
  std::memset(host.get(), 0, buffers.bytes());
  auto [out, back] = round_trip(device, buffers, host.get(), samples, "the host's memory");
  return {.to_device = std::move(back), .to_host = std::move(out)};
}

Probe probe_both_ways(backend::Device& device, int samples, std::uint64_t bytes) {
  const CopyBuffers buffers(device, bytes);
  // What one sample downloads, the next uploads.
  auto arriving = device.allocate_staging(buffers.bytes());
  auto leaving = device.allocate_staging(buffers.bytes());
  auto rates = rates_of(device, samples, [&] {
    std::swap(arriving, leaving);
    device.order(backend::Queue::compute, backend::Queue::download);
    device.copy_in(backend::Queue::download, arriving.get(), buffers.source(), buffers.bytes());
    device.copy(buffers.destination(), leaving.get(), buffers.bytes());
    device.order(backend::Queue::download, backend::Queue::compute);
    return static_cast<double>(buffers.bytes());
  });
  return verified_probe(std::move(rates), buffers.failure("copies to and from the host at once"));
}

PeerProbe probe_peer(backend::Device& device, int peer, int samples, std::uint64_t bytes) {
  const CopyBuffers buffers(device, bytes);
  const auto other = device.allocate_on_peer(peer, buffers.bytes());
  auto [out, back] = round_trip(device, buffers, other.memory.get(), samples, other.gpu_uuid);
  return {other.gpu_uuid, other.is_direct, std::move(out), std::move(back)};
}

template <typename Real>
std::vector<Probe> probe_intensities(backend::Device& device, int samples, std::uint64_t bytes,
                                     std::span<const int> links) {
  auto& kernels = backend::kernels_of<Real>(device).probes;
  const auto count = static_cast<std::int64_t>(std::max<std::uint64_t>(bytes / sizeof(Real), 1));
  const auto memory = device.allocate(count * sizeof(Real));
  const backend::Segment<Real> array{static_cast<Real*>(memory.get()), count, 0};
  backend::kernels_of<Real>(device).arrays.fill(array);
  std::vector<Probe> probes;
  for (const int each : links) {
    auto rates = rates_of(device, samples, [&] {
      kernels.start_chained_sum(array, each);
      return 2.0 * each * static_cast<double>(count);
    });
    // All samples, and the one before them, went into one sum.
    const double expected = static_cast<double>(backend::running_total(count) -
                                                backend::running_total(0) + each * count) *
                            (samples + 1);
    const double sum = kernels.finish_chained_sum();
    const auto failure =
        fmt::format("a sum after {} is {}, not {}", counted(each, "multiply-add"), sum, expected);
    probes.push_back(verified_probe(std::move(rates), sum == expected ? "" : failure));
  }
  return probes;
}

template std::vector<Probe> probe_intensities<float>(backend::Device&, int, std::uint64_t,
                                                     std::span<const int>);
template std::vector<Probe> probe_intensities<double>(backend::Device&, int, std::uint64_t,
                                                      std::span<const int>);

Probe probe_launches(backend::Device& device, int samples, int launches, bool as_graph) {
  std::function<void()> launch = [&] {
    for (int done = 0; done < launches; ++done) device.launch_empty_kernel();
  };
  if (as_graph) launch = device.record(launch);
  return {rates_of(device, samples, [&] {
    launch();
    return launches;
  })};
}

}  // namespace preheat::kernels::probes
