#include "daemon/cache/store/pack.h"

#include <zstd.h>

#include <algorithm>
#include <array>

#include "common/bytes.h"
#include "common/digest.h"
#include "common/text.h"

namespace preheat::daemon::cache {
namespace {

constexpr std::array<char, 8> magic{'P', 'R', 'E', 'H', 'E', 'A', 'T', 'P'};
constexpr std::uint64_t largest_manifest_bytes = 64 * mebibyte;
constexpr int max_pack_entries = 20'000;

struct Header {
  std::array<char, 8> signature;
  std::uint32_t version;
  std::uint32_t manifest_bytes;
  std::uint64_t body_bytes;
  std::uint64_t manifest_digest;
  std::uint64_t body_digest;
};
static_assert(sizeof(Header) == 40);

Header read_header(std::string_view start) {
  const auto header = read_at<Header>(start, 0);
  if (!header || header->signature != magic) throw DamagedPack("it does not start like a pack");
  if (header->version != pack_format_version) {
    throw ForeignPack(fmt::format("it has format {}", header->version));
  }
  if (header->manifest_bytes > largest_manifest_bytes)
    throw DamagedPack("its manifest is too long");
  return *header;
}

std::string compress(std::string_view bytes) {
  std::string frame(ZSTD_compressBound(bytes.size()), '\0');
  const auto size = ZSTD_compress(frame.data(), frame.size(), bytes.data(), bytes.size(), 3);
  if (ZSTD_isError(size) != 0) fail(Fault::unavailable, "zstd: {}", ZSTD_getErrorName(size));
  frame.resize(size);
  return frame;
}

std::string expand(std::string_view frame, std::uint64_t expected_digest, std::uint64_t largest) {
  if (digest(frame) != expected_digest) throw DamagedPack("its checksum is wrong");
  const auto size = ZSTD_getFrameContentSize(frame.data(), frame.size());
  if (size > largest) throw DamagedPack("it expands to more than it may");  // Or does not say.
  std::string bytes(size, '\0');
  if (ZSTD_decompress(bytes.data(), bytes.size(), frame.data(), frame.size()) != size) {
    throw DamagedPack("it does not decompress");
  }
  return bytes;
}

bool stays_inside(std::string_view path) {
  if (path.empty() || path.size() > 2048 || path.find('\0') != std::string_view::npos) return false;
  const auto parts = split(path, "/");
  return std::ssize(parts) == 1 + std::ranges::count(path, '/') &&
         std::ranges::none_of(parts, [](auto part) { return part == "." || part == ".."; });
}

/// Either all files lie in the directory that the key names, or all lie beside each other.
bool has_safe_paths(const v1::PackedEntry& entry) {
  if (entry.files().empty() || !stays_inside(entry.key())) return false;
  const bool is_directory = entry.files(0).suffix().starts_with('/');
  return std::ranges::all_of(entry.files(), [&](const v1::PackedFile& file) {
    const auto slash = file.suffix().find('/');
    return slash == (is_directory ? 0 : std::string::npos) &&
           stays_inside(entry.key() + file.suffix()) && file.size() <= largest_entry_bytes;
  });
}

}  // namespace

v1::PackedEntry describe_entry(const std::string& key, std::span<const EntryFile> files) {
  v1::PackedEntry entry;
  entry.set_key(key);
  for (const auto& file : files) {
    auto& packed = *entry.add_files();
    packed.set_suffix(file.suffix);
    packed.set_size(file.bytes.size());
    packed.set_modified_at(file.modified_nanoseconds);
    packed.set_executable(file.executable);
    entry.set_content_digest(digest(file.bytes, digest(file.suffix, entry.content_digest())));
  }
  return entry;
}

void PackBuilder::add(const v1::PackedEntry& entry, std::string_view content) {
  *manifest_.add_entries() = entry;
  body_ += content;
}

void PackBuilder::add(const v1::PackedEntry& entry, std::span<const EntryFile> files) {
  *manifest_.add_entries() = entry;
  for (const auto& file : files) body_ += file.bytes;
}

bool PackBuilder::is_full() const {
  return body_.size() >= full_pack_bytes || manifest_.entries_size() >= max_pack_entries;
}

std::string PackBuilder::build() const {
  const auto manifest = compress(manifest_.SerializeAsString());
  const auto body = compress(body_);
  const Header header{magic,       pack_format_version, static_cast<std::uint32_t>(manifest.size()),
                      body.size(), digest(manifest),    digest(body)};
  std::string pack(reinterpret_cast<const char*>(&header), sizeof header);
  return pack.append(manifest).append(body);
}

std::uint64_t head_length(std::string_view start) {
  return sizeof(Header) + read_header(start).manifest_bytes;
}

v1::PackManifest read_manifest(std::string_view head, std::uint64_t pack_bytes) {
  const auto header = read_header(head);
  const auto length = head_length(head);
  if (head.size() < length || pack_bytes < length || pack_bytes - length != header.body_bytes) {
    throw DamagedPack("its length is wrong");
  }
  v1::PackManifest manifest;
  if (!manifest.ParseFromString(expand(head.substr(sizeof header, header.manifest_bytes),
                                       header.manifest_digest, largest_manifest_bytes))) {
    throw DamagedPack("its manifest is malformed");
  }
  if (!std::ranges::all_of(manifest.entries(), has_safe_paths)) {
    throw DamagedPack("it names a path outside its cache");
  }
  return manifest;
}

OpenPack::OpenPack(std::string_view pack)
    : manifest_(read_manifest(pack, pack.size())),
      body_(expand(pack.substr(head_length(pack)), read_header(pack).body_digest,
                   full_pack_bytes + largest_entry_bytes)) {
  std::string_view rest = body_;
  for (const auto& entry : manifest_.entries()) {
    const auto bytes = content_bytes(entry);
    if (bytes > rest.size()) throw DamagedPack("its body is shorter than its manifest says");
    contents_.push_back(rest.substr(0, bytes));
    rest.remove_prefix(bytes);
  }
}

}  // namespace preheat::daemon::cache
