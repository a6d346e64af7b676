#include "kernels/roofline/probes.h"

#include <algorithm>
#include <cstring>

#include <fmt/core.h>

#include "common/text.h"
#include "kernels/backend/patterns.h"

namespace preheat::kernels {
namespace {

/// `work` gives the amount that it did.
template <typename Work>
std::vector<double> rates_of(Device& device, int samples, const Work& work) {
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
class Cargo {
 public:
  Cargo(Device& device, std::uint64_t bytes)
      : count_(static_cast<std::int64_t>(std::max<std::uint64_t>(bytes / sizeof(float), 1))),
        kernels_(device.fp32()),
        source_(device.allocate(this->bytes())),
        destination_(device.allocate(this->bytes())) {
    kernels_.fill(Segment<float>{source(), count_, 0});
    kernels_.fill(Segment<float>{destination(), count_, count_});
  }

  [[nodiscard]] std::uint64_t bytes() const { return count_ * sizeof(float); }
  [[nodiscard]] float* source() const { return static_cast<float*>(source_.get()); }
  [[nodiscard]] float* destination() const { return static_cast<float*>(destination_.get()); }

  [[nodiscard]] std::string objection(std::string_view journey) const {
    const auto altered = kernels_.count_altered({destination(), count_, 0});
    return altered == 0 ? "" : fmt::format("{} changed in {}", counted(altered, "value"), journey);
  }

 private:
  std::int64_t count_;
  Kernels<float>& kernels_;
  Memory source_;
  Memory destination_;
};

Probe judged(std::vector<double> rates, const std::string& objection) {
  if (!objection.empty()) rates.clear();
  return {std::move(rates), objection};
}

/// The rates out to `place`, and back.
std::pair<Probe, Probe> round_trip(Device& device, const Cargo& cargo, void* place, int samples,
                                   std::string_view name) {
  const auto rates_between = [&](void* to, const void* from) {
    return rates_of(device, samples, [&] {
      device.copy(to, from, cargo.bytes());
      return static_cast<double>(cargo.bytes());
    });
  };
  auto out = rates_between(place, cargo.source());
  auto back = rates_between(cargo.destination(), place);
  const auto objection = cargo.objection(fmt::format("a round trip to {}", name));
  return {judged(std::move(out), objection), judged(std::move(back), objection)};
}

}  // namespace

template <typename Real>
Probe probe_arithmetic(Device& device, int samples, Seconds duration) {
  auto& kernels = kernels_of<Real>(device);
  const double one_batch = kernels.start_chains(1);
  const double rate = rates_of(device, 1, [&] { return kernels.start_chains(1); }).front();
  const auto batches = static_cast<int>(std::min(rate * duration.count() / one_batch, 1e5)) + 1;
  auto rates = rates_of(device, samples, [&] { return kernels.start_chains(batches); });
  const auto wrong = kernels.take_wrong_chains();
  return judged(std::move(rates), wrong == 0
                                      ? ""
                                      : fmt::format("{} of fp{} multiply-adds ended wrongly",
                                                    counted(wrong, "chain"), 8 * sizeof(Real)));
}

template Probe probe_arithmetic<float>(Device&, int, Seconds);
template Probe probe_arithmetic<double>(Device&, int, Seconds);

Probe probe_device_copy(Device& device, int samples, std::uint64_t bytes) {
  const Cargo cargo(device, bytes);
  auto rates = rates_of(device, samples, [&] {
    device.copy(cargo.destination(), cargo.source(), cargo.bytes());
    return 2 * static_cast<double>(cargo.bytes());
  });
  return judged(std::move(rates), cargo.objection("a copy within the device's memory"));
}

LinkProbe probe_host_link(Device& device, HostMemory kind, int samples, std::uint64_t bytes) {
  const Cargo cargo(device, bytes);
  const auto host = kind == HostMemory::pinned ? device.allocate_staging(cargo.bytes())
                                               : Memory(operator new(cargo.bytes()),
                                                        [](void* own) { operator delete(own); });
  std::memset(host.get(), 0, cargo.bytes());
  auto [out, back] = round_trip(device, cargo, host.get(), samples, "the host's memory");
  return {.to_device = std::move(back), .to_host = std::move(out)};
}

Probe probe_both_ways(Device& device, int samples, std::uint64_t bytes) {
  const Cargo cargo(device, bytes);
  // What one sample downloads, the next uploads.
  auto arriving = device.allocate_staging(cargo.bytes());
  auto leaving = device.allocate_staging(cargo.bytes());
  auto rates = rates_of(device, samples, [&] {
    std::swap(arriving, leaving);
    device.order(Queue::compute, Queue::download);
    device.copy_in(Queue::download, arriving.get(), cargo.source(), cargo.bytes());
    device.copy(cargo.destination(), leaving.get(), cargo.bytes());
    device.order(Queue::download, Queue::compute);
    return static_cast<double>(cargo.bytes());
  });
  return judged(std::move(rates), cargo.objection("copies to and from the host at once"));
}

PeerProbe probe_peer(Device& device, int peer, int samples, std::uint64_t bytes) {
  const Cargo cargo(device, bytes);
  const auto other = device.allocate_on_peer(peer, cargo.bytes());
  auto [out, back] = round_trip(device, cargo, other.memory.get(), samples, other.gpu_uuid);
  return {other.gpu_uuid, other.is_direct, std::move(out), std::move(back)};
}

template <typename Real>
std::vector<Probe> probe_intensities(Device& device, int samples, std::uint64_t bytes,
                                     std::span<const int> links) {
  auto& kernels = kernels_of<Real>(device);
  const auto count = static_cast<std::int64_t>(std::max<std::uint64_t>(bytes / sizeof(Real), 1));
  const auto memory = device.allocate(count * sizeof(Real));
  const Segment<Real> array{static_cast<Real*>(memory.get()), count, 0};
  kernels.fill(array);
  std::vector<Probe> probes;
  for (const int each : links) {
    auto rates = rates_of(device, samples, [&] {
      kernels.start_chained_sum(array, each);
      return 2.0 * each * static_cast<double>(count);
    });
    // All samples, and the one before them, went into one sum.
    const double expected =
        static_cast<double>(running_total(count) - running_total(0) + each * count) * (samples + 1);
    const double sum = kernels.finish_fold();
    const auto objection =
        fmt::format("a sum after {} is {}, not {}", counted(each, "multiply-add"), sum, expected);
    probes.push_back(judged(std::move(rates), sum == expected ? "" : objection));
  }
  return probes;
}

template std::vector<Probe> probe_intensities<float>(Device&, int, std::uint64_t,
                                                     std::span<const int>);
template std::vector<Probe> probe_intensities<double>(Device&, int, std::uint64_t,
                                                      std::span<const int>);

Probe probe_launches(Device& device, int samples, int launches, bool as_graph) {
  std::function<void()> launch = [&] {
    for (int done = 0; done < launches; ++done) device.launch_empty_kernel();
  };
  if (as_graph) launch = device.record(launch);
  return {rates_of(device, samples, [&] {
    launch();
    return launches;
  })};
}

}  // namespace preheat::kernels
