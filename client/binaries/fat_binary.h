/// Reads CUDA fat binaries. Everything here throws Fault::bad_input for a corrupt file.
#pragma once

#include "client/binaries/extent.h"
#include "client/binaries/gpu_code.h"

namespace preheat::client {

[[nodiscard]] bool starts_fat_binary(std::string_view bytes);

/// The fat binaries that lie one after another in a section or a file. Only headers are read.
[[nodiscard]] std::vector<Module> read_fat_binaries(const Extent& section);

/// A cubin, or PTX with the zeros that follow it.
[[nodiscard]] std::string read_image(const Extent& file, const Image& image);

/// False for the stub that nvcc adds to every program that it links, and for a source file with
/// host code alone.
[[nodiscard]] bool holds_kernels(const Extent& file, const Module& module);

}  // namespace preheat::client
