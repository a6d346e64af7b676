/// NVIDIA's management library, loaded at run time. Any call may hang on a faulty GPU, so only a
/// child under a deadline uses this.
///
/// The few types that we need are declared here, so that a build without CUDA still sees NVIDIA
/// GPUs. The tests compare them with nvml.h.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>

namespace preheat {

class Nvml {
 public:
  using Device = struct OpaqueDevice*;

  enum Status : int {
    success = 0,
    not_supported = 3,
    no_permission = 4,
    not_found = 6,
    insufficient_size = 7,
    driver_not_loaded = 9,
    function_not_found = 13,
    gpu_is_lost = 15,
  };
  enum ClockDomain : int { core_clock = 1, memory_clock = 2 };

  struct Memory {
    unsigned long long total, free, used;
  };
  struct PciInfo {
    std::array<char, 16> legacy_bus_id;
    unsigned domain, bus, device, device_id, subsystem_id;
    std::array<char, 32> bus_id;
  };
  struct SliceAttributes {
    unsigned multiprocessors;
    std::array<unsigned, 5> engines;
    unsigned instance_slices, compute_slices;
    unsigned long long memory_mebibytes;
  };

  /// Nothing when the library or the driver is absent. Throws when they are there and fail.
  [[nodiscard]] static std::unique_ptr<Nvml> open(const std::string& library);
  Nvml(const Nvml&) = delete;
  Nvml& operator=(const Nvml&) = delete;
  ~Nvml();

  /// The arguments must have exactly the types of the function's parameters.
  template <typename... Arguments>
  [[nodiscard]] int call(const char* function, Arguments... arguments) const {
    const auto pointer = reinterpret_cast<int (*)(Arguments...)>(symbol(function));
    return pointer == nullptr ? function_not_found : pointer(arguments...);
  }

  /// For a function whose last parameter receives the result.
  template <typename Value, typename... Arguments>
  [[nodiscard]] std::optional<Value> get(const char* function, Arguments... arguments) const {
    Value value{};
    if (call(function, arguments..., &value) != success) return std::nullopt;
    return value;
  }

  /// For a function that ends in a buffer and its size. Empty when it fails.
  template <typename... Arguments>
  [[nodiscard]] std::string text(const char* function, Arguments... arguments) const {
    std::array<char, 128> buffer{};
    const unsigned size = buffer.size() - 1;
    return call(function, arguments..., buffer.data(), size) == success ? buffer.data() : "";
  }

  [[nodiscard]] std::string describe(int status) const;

 private:
  explicit Nvml(void* library) : library_(library) {}
  [[nodiscard]] void* symbol(const char* name) const;

  void* library_;
};

}  // namespace preheat
