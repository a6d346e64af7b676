/// Reads the state of NVLinks, and of InfiniBand and RoCE ports. Either may hang on a faulty
/// device.
#pragma once

#include <vector>

#include "common/file.h"
#include "common/inventory/nvml.h"
#include "preheat/internal/check.pb.h"

namespace preheat {

/// A link whose state the driver does not report is left out.
[[nodiscard]] std::vector<internal::LinkState> read_nvlinks(const Nvml& nvml,
                                                            const std::string& uuid,
                                                            bool with_counters);

/// Without the ports of virtual functions, which come and go with their guests.
[[nodiscard]] std::vector<internal::LinkState> read_ports(const fs::path& sysfs,
                                                          bool with_counters);

}  // namespace preheat
