#include "client/binaries/warm/cache_contents.h"

#include "client/binaries/extent.h"
#include "client/binaries/scan.h"
#include "common/cuda_cache.h"
#include "common/error.h"

namespace preheat::client {
namespace {

/// Beside the PTX, a key holds the driver's build date, the architecture and some options.
constexpr std::uint64_t max_other_key_bytes = 1024;

bool is_key_for(std::string key, std::string_view ptx, unsigned capability) {
  const auto position = key.find(ptx);
  if (position == std::string::npos) return false;
  return key.erase(position, ptx.size()).find(CudaArch{capability}.name()) != std::string::npos;
}

}  // namespace

CacheContents::CacheContents(const fs::path& directory) {
  for (auto& path : cuda_cache_files(directory)) {
    try {
      const auto descriptor = open_binary(path);
      const auto entry = Extent::whole_file(descriptor.get());
      bytes_ += entry.size();
      const auto key_bytes =
          cuda_entry_key_bytes(entry.head(cuda_entry_header_bytes), entry.size());
      if (key_bytes) by_key_bytes_.emplace(*key_bytes, std::move(path));
    } catch (const Error&) {
      // Evicted meanwhile.
    }
  }
}

std::size_t CacheContents::count(std::string_view ptx, unsigned capability) const {
  std::size_t found = 0;
  const auto end = by_key_bytes_.upper_bound(ptx.size() + max_other_key_bytes);
  for (auto entry = by_key_bytes_.lower_bound(ptx.size()); entry != end; ++entry) {
    try {
      const auto descriptor = open_binary(entry->second);
      const Extent key(descriptor.get(), cuda_entry_header_bytes, entry->first);
      if (is_key_for(key.bytes(), ptx, capability)) ++found;
    } catch (const Error&) {
      // Evicted meanwhile.
    }
  }
  return found;
}

}  // namespace preheat::client
