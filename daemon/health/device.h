/// A device that a check measures: a GPU, a MIG slice or AMD partition, or the CPU.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "preheat/v1/health.pb.h"
#include "preheat/v1/inventory.pb.h"

namespace preheat::daemon::health {

struct Device {
  std::string name;
  /// For the CPU it has no UUID.
  v1::Gpu gpu;
  bool is_present = true;
  /// Its index among its vendor's GPUs, for a runtime that cannot select it by UUID.
  int vendor_index = 0;

  [[nodiscard]] bool is_cpu() const { return gpu.uuid().empty(); }
  /// A MIG slice counts as a partition.
  [[nodiscard]] bool is_partition() const { return !gpu.parent_uuid().empty(); }
  [[nodiscard]] std::string key() const { return is_cpu() ? "cpu" : gpu.uuid(); }
  /// A partition's is that of the GPU that it is part of.
  [[nodiscard]] const std::string& physical_uuid() const {
    return is_partition() ? gpu.parent_uuid() : gpu.uuid();
  }
  /// The model and size. Devices of one kind should be equally fast.
  [[nodiscard]] std::string kind() const;
  /// The reason is the device's name and PCI address, followed by `problem`, such as "is slow".
  [[nodiscard]] v1::Finding finding(v1::Outcome outcome, std::string_view problem = {},
                                    v1::Blame blame = v1::BLAME_UNSPECIFIED) const;
  /// A FAULTY finding that blames the hardware.
  [[nodiscard]] v1::Finding faulty(std::string_view problem, v1::Fault::Cause cause,
                                   v1::Fault::NextStep step) const;
  /// Adds causes to the device's finding, whatever its outcome.
  [[nodiscard]] v1::Finding remark(std::span<const std::string> causes) const;
};

[[nodiscard]] Device cpu_device(const v1::Cpu& cpu);

/// A COULD_NOT_TELL finding about something other than one device, such as "GPUs".
[[nodiscard]] v1::Finding could_not_check(const std::string& name, const std::string& why);

}  // namespace preheat::daemon::health
