/// The GPU code in a file, as far as headers describe it.
#pragma once

#include <string>
#include <vector>

#include "client/binaries/architecture.h"
#include "client/binaries/decompress.h"

namespace preheat::client {

enum class ImageKind { cubin, ptx, lto, amdgcn, spirv };

/// A module's code for one architecture.
struct Image {
  ImageKind kind = ImageKind::cubin;
  std::string arch;
  std::uint64_t plain_bytes = 0;
  // The rest is known for CUDA alone.
  PtxIsa isa;
  Compression compression = Compression::none;
  std::uint64_t file_offset = 0;
  std::uint64_t stored_bytes = 0;
};

/// A CUDA fat binary or a HIP bundle. The runtime loads one of its images.
struct Module {
  enum class Platform { cuda, hip };

  Platform platform = Platform::cuda;
  std::vector<Image> images;
  std::uint64_t file_offset = 0;
  std::uint64_t stored_bytes = 0;
  /// Input to a device link, and not loaded as it is.
  bool relocatable = false;
};

}  // namespace preheat::client
