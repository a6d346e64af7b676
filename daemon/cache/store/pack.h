/// The pack format: cache entries in one immutable, checksummed, compressed file.
///
///   0   8  "PREHEATP"          24  8  XXH3 of the stored manifest
///   8   4  format version      32  8  XXH3 of the stored body
///   12  4  manifest's length   40     the manifest: a PackManifest, as one zstd frame
///   16  8  body's length              the body: all files' contents, as one zstd frame
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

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

class PackBuilder {
 public:
  /// `content` is the entry's files, one after another.
  void add(const v1::PackedEntry& entry, std::string_view content);
  void add(const v1::PackedEntry& entry, std::span<const EntryFile> files);

  [[nodiscard]] bool is_empty() const { return manifest_.entries().empty(); }
  [[nodiscard]] bool is_full() const;
  [[nodiscard]] const v1::PackManifest& manifest() const { return manifest_; }
  [[nodiscard]] std::string build() const;

 private:
  v1::PackManifest manifest_;
  std::string body_;
};

// A pack is untrusted input. These throw DamagedPack or ForeignPack.

/// The length of the header and the manifest, from the first 40 bytes or more.
[[nodiscard]] std::uint64_t head_length(std::string_view start);
/// No key or suffix in the result can lead out of a directory.
[[nodiscard]] v1::PackManifest read_manifest(std::string_view head, std::uint64_t pack_bytes);

class OpenPack {
 public:
  explicit OpenPack(std::string_view pack);
  OpenPack(const OpenPack&) = delete;
  OpenPack& operator=(const OpenPack&) = delete;

  [[nodiscard]] const v1::PackManifest& manifest() const { return manifest_; }
  /// The files of the manifest's entry with this index, one after another.
  [[nodiscard]] std::string_view content(int index) const { return contents_.at(index); }

 private:
  v1::PackManifest manifest_;
  std::string body_;
  std::vector<std::string_view> contents_;
};

}  // namespace preheat::daemon::cache
