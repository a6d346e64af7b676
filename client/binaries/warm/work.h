/// The modules that a GPU's driver would compile.
#pragma once

#include <span>

#include "client/binaries/scan.h"

namespace preheat::client {

/// One module for one kind of GPU. It points into the scanned files.
struct WorkItem {
  const ScannedFile* file = nullptr;
  const Module* module = nullptr;
  const Image* ptx = nullptr;
  unsigned capability = 0;

  // These read the file again, and throw Fault::bad_input.
  [[nodiscard]] std::string read_fat_binary() const;
  [[nodiscard]] std::string read_ptx() const;
};

/// Largest first, and in the same order on every node. Of equal modules only one is listed.
[[nodiscard]] std::vector<WorkItem> find_work(std::span<const ScannedFile> files,
                                              std::span<const unsigned> capabilities);

}  // namespace preheat::client
