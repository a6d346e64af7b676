/// The order in which preheat numbers a node's GPUs.
#pragma once

#include <tuple>

#include "preheat/v1/inventory.pb.h"

namespace preheat {

/// A key for a stable sort. The length comes first, which puts nvidia10 after nvidia9.
[[nodiscard]] inline auto device_file_order(const v1::Gpu& gpu) {
  return std::tuple(gpu.vendor(), gpu.device_file().size(), gpu.device_file());
}

}  // namespace preheat
