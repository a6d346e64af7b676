#include "kernels/links/payload.h"

#include <vector>

namespace preheat::kernels::links {
namespace {

class HostPayload final : public Payload {
 public:
  HostPayload(const mpi::Team& team, std::uint64_t bytes) : team_(team), words_(bytes / 8) {}

  void write(std::uint64_t seed, std::uint64_t bytes) override {
    for (std::size_t index = 0; index < bytes / 8; ++index) words_[index] = word_at(seed, index);
  }

  [[nodiscard]] bool is_intact(std::uint64_t seed, std::uint64_t bytes) override {
    std::uint64_t differences = 0;
    for (std::size_t index = 0; index < bytes / 8; ++index) {
      differences |= words_[index] ^ word_at(seed, index);
    }
    return differences == 0;
  }

  void send(int peer, std::uint64_t bytes) override {
    team_.send(peer, std::as_bytes(std::span(words_)).first(bytes));
  }

  void receive(int peer, std::uint64_t bytes) override {
    team_.receive(peer, std::as_writable_bytes(std::span(words_)).first(bytes));
  }

 private:
  /// No two words of a message are equal.
  static constexpr std::uint64_t word_at(std::uint64_t seed, std::size_t index) {
    return (seed + index) * 0x9e3779b97f4a7c15;
  }

  const mpi::Team& team_;
  std::vector<std::uint64_t> words_;
};

class GpuPayload final : public Payload {
 public:
  GpuPayload(fabric::Fabric& fabric, backend::Device& device, std::uint64_t bytes)
      : fabric_(fabric), device_(device), memory_(device.allocate(bytes)) {
    device.wait();
  }

  void write(std::uint64_t seed, std::uint64_t bytes) override {
    device_.fp64().arrays.fill(segment_of(seed, bytes));
    device_.wait();
  }

  [[nodiscard]] bool is_intact(std::uint64_t seed, std::uint64_t bytes) override {
    return device_.fp64().arrays.count_altered(segment_of(seed, bytes)) == 0;
  }

  void send(int peer, std::uint64_t bytes) override {
    fabric_.send(peer, memory_.get(), bytes);
    fabric_.finish();
  }

  void receive(int peer, std::uint64_t bytes) override {
    fabric_.receive(peer, memory_.get(), bytes);
    fabric_.finish();
  }

 private:
  [[nodiscard]] backend::Segment<double> segment_of(std::uint64_t seed, std::uint64_t bytes) const {
    return {static_cast<double*>(memory_.get()), static_cast<std::int64_t>(bytes / 8),
            static_cast<std::int64_t>(seed >> 16), backend::Pattern::mixed};
  }

  fabric::Fabric& fabric_;
  backend::Device& device_;
  backend::Memory memory_;
};

}  // namespace

std::unique_ptr<Payload> host_payload(const mpi::Team& team, std::uint64_t largest_bytes) {
  return std::make_unique<HostPayload>(team, largest_bytes);
}

std::unique_ptr<Payload> gpu_payload(fabric::Fabric& fabric, backend::Device& device,
                                     std::uint64_t largest_bytes) {
  return std::make_unique<GpuPayload>(fabric, device, largest_bytes);
}

}  // namespace preheat::kernels::links
