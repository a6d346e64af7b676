/// Decompression that a hostile file cannot make run long or grow large.
#pragma once

#include <string>

#include "client/binaries/extent.h"
#include "common/units.h"

namespace preheat::client {

enum class Compression { none, lz4, zlib, zstd };

/// No image, and no fat binary that goes to the driver, may be larger.
constexpr std::uint64_t largest_image_bytes = gibibyte;

/// The content of `packed`, which claims to be `plain_bytes` long. Memory is allocated only as
/// data is actually decompressed. Throws Fault::bad_input.
[[nodiscard]] std::string decompress(Compression method, const Extent& packed,
                                     std::uint64_t plain_bytes);

/// At most the first `max_bytes` bytes of a zlib or zstd stream.
[[nodiscard]] std::string decompress_head(Compression method, const Extent& packed,
                                          std::uint64_t max_bytes);

/// The length of the zlib or zstd stream that starts `packed`, which is found by decompressing it.
[[nodiscard]] std::uint64_t stream_length(Compression method, const Extent& packed);

}  // namespace preheat::client
