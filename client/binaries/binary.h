/// Finds the GPU code in an ELF file, a static archive, a bare fat binary or a bare bundle.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "client/binaries/gpu_code.h"

namespace preheat::client {

/// The fields of an ELF file that the dynamic loader uses to find libraries.
struct Linkage {
  /// The ELF machine type. The loader skips libraries of another one.
  unsigned machine = 0;
  std::string soname;
  std::vector<std::string> needed;
  std::string rpath;
  std::optional<std::string> runpath;
};

struct Binary {
  std::vector<Module> modules;
  /// Set for an executable or a shared library.
  std::optional<Linkage> linkage;
  /// Why it may hold GPU code that is not among `modules`.
  std::string blind_spot;
};

/// Nothing for a file in another format. Throws Fault::bad_input, without the file's name, for a
/// damaged one.
[[nodiscard]] std::optional<Binary> read_binary(int descriptor);

/// As in Linkage, from the first 20 bytes of a file. Nothing unless it is ELF.
[[nodiscard]] std::optional<unsigned> machine_of(std::string_view start);

}  // namespace preheat::client
