#include "kernels/program/known_gpus.h"

#include "common/inventory/sysfs.h"

namespace preheat::kernels::program {
namespace {

/// NVIDIA's are 3-D controllers, and AMD's are processing accelerators. A card that drives a
/// display has another class, and may not be meant for computing.
bool is_compute_card(const fs::path& device) {
  const auto vendor = text_in(device / "vendor");
  return (vendor == "0x10de" && text_in(device / "class").starts_with("0x0302")) ||
         (vendor == "0x1002" && text_in(device / "class").starts_with("0x1200"));
}

}  // namespace

int known_gpus(const Environment& environment, const fs::path& sysfs) {
  for (const char* name : {"PREHEAT_GPUS_ON_NODE", "SLURM_GPUS_ON_NODE"}) {
    const auto found = environment.find(name);
    if (found == environment.end()) continue;
    if (const auto count = parse_number<int>(found->second); count >= 0) return *count;
  }
  int cards = 0;
  std::error_code ignored;
  for (const auto& device : fs::directory_iterator(sysfs / "bus/pci/devices", ignored)) {
    if (is_compute_card(device.path())) ++cards;
  }
  return cards;
}

}  // namespace preheat::kernels::program
