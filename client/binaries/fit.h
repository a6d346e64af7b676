/// Decides what a GPU's runtime would do with a file's modules.
#pragma once

#include <functional>

#include "client/binaries/binary.h"
#include "preheat/v1/inspect.pb.h"

namespace preheat::client {

/// A kind of GPU.
struct Target {
  std::string arch;
  /// NVIDIA's, if it is known.
  std::string driver;
};

/// The PTX that the driver would compile for this module. Null when it would compile none.
[[nodiscard]] const Image* ptx_to_compile(const Module& module, unsigned capability);

/// `has_kernels` reads images, so it is called only when the verdict depends on it.
[[nodiscard]] v1::Fit judge_fit(const Binary& binary, const Target& target,
                                const std::function<bool(const Module&)>& has_kernels);

/// Estimates the size of this much PTX in the driver's cache, whose entries hold PTX and code.
/// It errs on the large side: Thrust's kernels take 1.5 times their PTX.
[[nodiscard]] std::uint64_t estimate_cache_bytes(std::uint64_t ptx_bytes);

}  // namespace preheat::client
