#include "common/inventory/amd.h"

#include <algorithm>
#include <array>
#include <map>

#include <fmt/core.h>

#include "common/inventory/peaks.h"
#include "common/text.h"

namespace preheat {
namespace {

/// A file with one `key decimal` a line. A key that is missing reads as 0.
class Properties {
 public:
  explicit Properties(std::string_view text) {
    for (const auto line : split(text, "\n")) {
      if (const auto words = split(line, " \r"); words.size() == 2) {
        values_.emplace(words[0], parse_number<std::uint64_t>(words[1]).value_or(0));
      }
    }
  }
  std::uint64_t operator[](const std::string& key) const {
    const auto found = values_.find(key);
    return found == values_.end() ? 0 : found->second;
  }

 private:
  std::map<std::string, std::uint64_t> values_;
};

struct KnownDevice {
  std::uint64_t id;
  std::string_view model;
  std::string_view arch;  ///< For kernels that do not report it.
};

// sysfs names few models, and a platform's name must not depend on the age of a node's pci.ids.
constexpr std::array<KnownDevice, 12> known_devices{{
    {0x6860, "AMD Instinct MI25", "gfx900"},
    {0x66a1, "AMD Instinct MI50/MI60", "gfx906"},
    {0x738c, "AMD Instinct MI100", "gfx908"},
    {0x7408, "AMD Instinct MI250X", "gfx90a"},
    {0x740c, "AMD Instinct MI250X/MI250", "gfx90a"},
    {0x740f, "AMD Instinct MI210", "gfx90a"},
    {0x74a0, "AMD Instinct MI300A", "gfx942"},
    {0x74a1, "AMD Instinct MI300X", "gfx942"},
    {0x74a2, "AMD Instinct MI308X", "gfx942"},
    {0x74a5, "AMD Instinct MI325X", "gfx942"},
    {0x75a0, "AMD Instinct MI350X", "gfx950"},
    {0x75a3, "AMD Instinct MI355X", "gfx950"},
}};

struct Node {
  fs::path directory;
  Properties properties;

  [[nodiscard]] bool is_gpu() const { return properties["simd_count"] > 0; }
  /// The partitions of one GPU differ only in the function bits of their address.
  [[nodiscard]] auto whole_gpu() const {
    return std::tuple(properties["unique_id"], properties["domain"],
                      properties["location_id"] >> 3);
  }
};

using Nodes = std::map<std::uint64_t, Node>;

std::vector<Properties> read_each(const fs::path& directory) {
  std::vector<Properties> all;
  for (const auto& name : names_in(directory)) {
    if (const auto text = try_read_file(directory / name / "properties")) all.emplace_back(*text);
  }
  return all;
}

void name_model(const Properties& properties, v1::Gpu& gpu) {
  const auto* known = std::ranges::find(known_devices, properties["device_id"], &KnownDevice::id);
  const bool is_known = known != known_devices.end();
  gpu.set_model(is_known ? std::string(known->model)
                         : fmt::format("AMD GPU {:04x}", properties["device_id"]));
  if (const auto target = properties["gfx_target_version"]; target > 0) {
    gpu.set_arch(fmt::format("gfx{}{:x}{:x}", target / 10000, target / 100 % 100, target % 100));
  } else if (is_known) {
    gpu.set_arch(std::string(known->arch));
  }
}

/// The CPU nodes of the topology are the NUMA nodes, and a GPU has a link to the nearest.
void find_numa_node(const Node& node, const Nodes& nodes, v1::Gpu& gpu) {
  for (const auto& link : read_each(node.directory / "io_links")) {
    const auto other = nodes.find(link["node_to"]);
    if (other != nodes.end() && other->second.properties["cpu_cores_count"] > 0) {
      gpu.set_numa_node(static_cast<std::uint32_t>(other->first));
      return;
    }
  }
}

void measure(const Node& node, std::size_t partitions, v1::Gpu& gpu) {
  const auto& properties = node.properties;
  // Each partition repeats the whole GPU's bus width.
  DeviceClocks clocks{
      .core_hertz = static_cast<double>(properties["max_engine_clk_fcompute"]) * 1e6,
      .memory_share = 1.0 / static_cast<double>(partitions)};
  if (properties["simd_per_cu"] > 0) {
    clocks.compute_units =
        static_cast<unsigned>(properties["simd_count"] / properties["simd_per_cu"]);
    gpu.set_compute_units(clocks.compute_units);
  }
  std::uint64_t memory = 0;
  for (const auto& bank : read_each(node.directory / "mem_banks")) {
    if (bank["heap_type"] != 1 && bank["heap_type"] != 2) continue;
    memory += bank["size_in_bytes"];
    clocks.bus_bits = static_cast<unsigned>(bank["width"]);
    clocks.memory_hertz = static_cast<double>(bank["mem_clk_max"]) * 1e6;
  }
  if (memory == 0) memory = properties["local_mem_size"];
  if (memory > 0) gpu.set_memory_bytes(memory);
  *gpu.mutable_peaks() = gpu_peaks(gpu.arch(), clocks);
}

v1::Gpu describe(const Node& node, const Nodes& nodes) {
  const auto& properties = node.properties;
  std::size_t partitions = 0;
  std::size_t position = 0;
  for (const auto& [number, other] : nodes) {
    if (&other == &node) position = partitions;
    if (other.is_gpu() && other.whole_gpu() == node.whole_gpu()) ++partitions;
  }
  v1::Gpu gpu;
  gpu.set_vendor(v1::AMD);
  const auto location = properties["location_id"];
  gpu.set_pci_address(fmt::format("{:04x}:{:02x}:{:02x}.{}", properties["domain"], location >> 8,
                                  location >> 3 & 0x1f, partitions > 1 ? 0 : location & 7));
  gpu.set_uuid(properties["unique_id"] != 0 ? fmt::format("GPU-{:016x}", properties["unique_id"])
                                            : "GPU-" + gpu.pci_address());
  if (partitions > 1) {
    gpu.set_parent_uuid(gpu.uuid());
    gpu.set_uuid(fmt::format("{}-{}", gpu.parent_uuid(), position));
  }
  gpu.set_device_file(fmt::format("/dev/dri/renderD{}", properties["drm_render_minor"]));
  name_model(properties, gpu);
  find_numa_node(node, nodes, gpu);
  measure(node, partitions, gpu);
  return gpu;
}

/// The driver that comes with the kernel has no version of its own.
std::string driver_version(const fs::path& sysfs) {
  if (const auto version = try_read_file(sysfs / "module/amdgpu/version")) {
    return printable(trim(*version));
  }
  if (!fs::exists(sysfs / "module/amdgpu")) return "";
  return printable(trim(try_read_file("/proc/sys/kernel/osrelease").value_or("")));
}

}  // namespace

v1::Inventory read_amd_gpus(const fs::path& sysfs) {
  v1::Inventory inventory;
  const auto topology = sysfs / "class/kfd/kfd/topology/nodes";
  Nodes nodes;
  for (const auto& name : names_in(topology)) {
    const auto number = parse_number<std::uint64_t>(name);
    if (!number) continue;
    if (const auto text = try_read_file(topology / name / "properties")) {
      nodes.emplace(*number, Node{topology / name, Properties(*text)});
    } else {
      inventory.mutable_unlisted()->set_hidden(inventory.unlisted().hidden() + 1);
      inventory.add_problems(fmt::format("AMD topology node {} is hidden from us", *number));
    }
  }
  for (const auto& [number, node] : nodes) {
    if (!node.is_gpu()) continue;
    auto& gpu = *inventory.add_gpus() = describe(node, nodes);
    gpu.set_driver(driver_version(sysfs));
    const auto serial =
        try_read_file(sysfs / "bus/pci/devices" / gpu.pci_address() / "serial_number");
    gpu.set_serial(printable(trim(serial.value_or("")), 64));
  }
  return inventory;
}

}  // namespace preheat
