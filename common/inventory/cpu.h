/// The node's CPUs.
#pragma once

#include <string>
#include <string_view>

#include "preheat/v1/inventory.pb.h"

namespace preheat {

[[nodiscard]] v1::Cpu read_cpu();

/// Names the extensions in /proc/cpuinfo's flags that a compiler may use. The many flags that come
/// and go with the kernel, the microcode or a hypervisor do not change the name.
[[nodiscard]] std::string name_instruction_set(std::string_view arch, std::string_view flags);

}  // namespace preheat
