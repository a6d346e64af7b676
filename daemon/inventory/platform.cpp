#include "daemon/inventory/platform.h"

#include <set>

#include <fmt/core.h>

#include "common/digest.h"
#include "common/text.h"

namespace preheat::daemon {
namespace {

/// "NVIDIA H100 80GB HBM3" becomes "nvidia-h100-80gb-hbm3".
std::string slug(std::string_view text, std::string_view also_kept = "") {
  std::string kept;
  for (const char letter : lower_case(text)) {
    if (std::isalnum(static_cast<unsigned char>(letter)) != 0 ||
        also_kept.find(letter) != std::string_view::npos) {
      kept += letter;
    } else if (!kept.empty() && !kept.ends_with('-')) {
      kept += '-';
    }
  }
  return kept.ends_with('-') ? kept.substr(0, kept.size() - 1) : kept;
}

}  // namespace

internal::Platform platform_of(std::span<const v1::Gpu> gpus, const v1::Cpu& cpu) {
  constexpr std::size_t longest_models = 64;
  internal::Platform platform;
  std::set<std::string> models;
  for (const auto& gpu : gpus) {
    models.insert(slug(gpu.model()));
    if (gpu.vendor() == v1::NVIDIA) platform.set_driver(slug(gpu.driver(), "."));
  }
  auto name = models.empty() ? "cpu" : join(std::vector(models.begin(), models.end()), "_");
  if (name.size() > longest_models) name = fmt::format("mixed-{:016x}", digest(name));
  platform.set_name(name + "_" + slug(cpu.instruction_set(), "_"));
  return platform;
}

}  // namespace preheat::daemon
