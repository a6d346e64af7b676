/// The pack format: cache entries in one immutable, checksummed, compressed file.
///
///   0   8  "PREHEATP"          24  8  XXH3 of the stored manifest
///   8   4  format version      32  8  XXH3 of the stored body
///   12  4  manifest's length   40     the manifest: a PackManifest, as one zstd frame
///   16  8  body's length              the body: all files' contents, as one zstd frame
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "common/error.h"
#include "daemon/cache/model/catalog.h"
#include "daemon/cache/model/tool_rules.h"
#include "preheat/v1/pack.pb.h"

namespace preheat::daemon::cache {

constexpr std::uint32_t pack_format_version = 1;

class DamagedPack : public Error {
 public:
  explicit DamagedPack(const std::string& why) : Error(Fault::unavailable, why) {}
};

/// Another release's pack, or one that others could have written. It is neither read nor removed.
class ForeignPack : public Error {
 public:
  explicit ForeignPack(const std::string& why) : Error(Fault::unavailable, why) {}
};

/// The entry without its revision and its time of use.
[[nodiscard]] v1::PackedEntry describe_entry(const std::string& key,
                                             std::span<const EntryFile> files);

/// Gives the sink the files of a manifest's entries, one after another.
using PackContents = std::function<void(const ByteSink&)>;

struct WrittenPack {
  /// Known only at the end. It is to replace the zeros that `output` got first.
  std::string header;
  /// What follows it, up to the body.
  std::string manifest;
};
/// Streams a pack into `output`, in constant memory.
[[nodiscard]] WrittenPack write_pack(const v1::PackManifest& manifest, const PackContents& contents,
                                     const ByteSink& output);

// A pack is untrusted input. These throw DamagedPack or ForeignPack.

/// The length of the header and the manifest, from the first 40 bytes or more.
[[nodiscard]] std::uint64_t head_length(std::string_view start);
/// No key or suffix in the result can lead out of a directory.
[[nodiscard]] v1::PackManifest read_manifest(std::string_view head, std::uint64_t pack_bytes);

}  // namespace preheat::daemon::cache
