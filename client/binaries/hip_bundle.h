/// Reads Clang's offload bundles, in which HIP keeps its code.
#pragma once

#include <optional>

#include "client/binaries/extent.h"
#include "client/binaries/gpu_code.h"

namespace preheat::client {

/// Starts a plain bundle. In an object file made with -fgpu-rdc, it starts a section's name.
constexpr std::string_view bundle_magic = "__CLANG_OFFLOAD_BUNDLE__";

[[nodiscard]] bool starts_bundle(std::string_view bytes);

/// The plain or compressed bundles that lie one after another in a section or a file. Throws
/// Fault::bad_input for a corrupt file.
[[nodiscard]] std::vector<Module> read_bundles(const Extent& section);

/// From an id such as hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-. Nothing for the host's entry.
[[nodiscard]] std::optional<Image> image_named(std::string_view id, std::uint64_t bytes);

}  // namespace preheat::client
