/// Looks in the CUDA driver's cache for the entry of some PTX, without the driver.
#pragma once

#include <map>

#include "common/file.h"

namespace preheat::client {

/// A snapshot of the complete entries.
class CacheContents {
 public:
  explicit CacheContents(const fs::path& directory);

  /// More than one when several drivers have used the directory.
  [[nodiscard]] std::size_t count(std::string_view ptx, unsigned capability) const;
  [[nodiscard]] std::uint64_t bytes() const { return bytes_; }

 private:
  std::multimap<std::uint64_t, fs::path> by_key_bytes_;
  std::uint64_t bytes_ = 0;
};

}  // namespace preheat::client
