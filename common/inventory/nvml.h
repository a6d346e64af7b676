/// NVIDIA's management library, loaded at run time. Any call may hang on a faulty GPU, so only a
/// child under a deadline uses this.
///
/// The few types that we need are declared here, so that a build without CUDA still sees NVIDIA
/// GPUs. The tests compare them with nvml.h.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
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
    reset_required = 16,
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
  struct ProcessInfo {
    unsigned pid;
    unsigned long long used_bytes;
    unsigned gpu_instance, compute_instance;
  };
  struct SramErrors {
    unsigned version;
    std::array<unsigned long long, 11> counts;
    unsigned threshold_exceeded;
  };
  /// Version 3. Version 2 ends before `summary`.
  struct FabricInfo {
    unsigned version;
    std::array<unsigned char, 16> cluster;
    int status;
    unsigned clique;
    unsigned char state;
    unsigned health_mask;
    unsigned char summary;
  };

  enum Field : unsigned {
    retirement_pending = 31,
    power_cap_nanoseconds = 74,
    nvlink_count = 91,
    pcie_replays = 94,
    nvlink_replays = 161,
    nvlink_recoveries = 162,
    nvlink_crc_errors = 163,
    nvlink_speed = 164,
    nvlink_state = 165,
    /// These two replace the three counters above from Blackwell on.
    nvlink_recovery_events = 215,
    nvlink_symbol_errors = 221,
    recovery_action = 230,
    software_thermal_nanoseconds = 269,
    hardware_thermal_nanoseconds = 270,
    power_brake_nanoseconds = 271,
  };
  struct FieldValue {
    Field field;
    /// An NVLink's index.
    unsigned scope;
    long long timestamp, latency;
    int type, status;
    unsigned long long bits;

    /// Nothing when the driver does not have it.
    [[nodiscard]] std::optional<std::uint64_t> number() const;
  };

  /// The first member of a versioned structure.
  [[nodiscard]] static constexpr unsigned version_of(std::size_t bytes, unsigned version) {
    return static_cast<unsigned>(bytes) | version << 24;
  }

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

  /// Fills in the values, each with a status of its own.
  void read_fields(Device device, std::span<FieldValue> values) const;

  [[nodiscard]] std::string describe(int status) const;

 private:
  explicit Nvml(void* library) : library_(library) {}
  [[nodiscard]] void* symbol(const char* name) const;

  void* library_;
};

}  // namespace preheat
