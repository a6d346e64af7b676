#include "daemon/cache/store/pack.h"

#include <zstd.h>

#include <algorithm>
#include <array>
#include <memory>

#include "common/bytes.h"
#include "common/digest.h"
#include "common/running_digest.h"
#include "common/text.h"

namespace preheat::daemon::cache {
namespace {

constexpr std::array<char, 8> magic{'P', 'R', 'E', 'H', 'E', 'A', 'T', 'P'};
constexpr std::uint64_t largest_manifest_bytes = 64 * mebibyte;
constexpr int compression_level = 3;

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

std::size_t checked(std::size_t result) {
  if (ZSTD_isError(result) != 0) fail(Fault::unavailable, "zstd: {}", ZSTD_getErrorName(result));
  return result;
}

/// One frame that states its size, as readers of format 1 require.
void compress(std::uint64_t bytes, const PackContents& contents, const ByteSink& sink) {
  const std::unique_ptr<ZSTD_CCtx, std::size_t (*)(ZSTD_CCtx*)> zstd(ZSTD_createCCtx(),
                                                                     ZSTD_freeCCtx);
  if (!zstd) throw std::bad_alloc();
  checked(ZSTD_CCtx_setParameter(zstd.get(), ZSTD_c_compressionLevel, compression_level));
  checked(ZSTD_CCtx_setPledgedSrcSize(zstd.get(), bytes));
  std::string buffer(ZSTD_CStreamOutSize(), '\0');
  const auto step = [&](ZSTD_inBuffer& input, ZSTD_EndDirective directive) {
    ZSTD_outBuffer output{buffer.data(), buffer.size(), 0};
    const auto left = checked(ZSTD_compressStream2(zstd.get(), &output, &input, directive));
    sink({buffer.data(), output.pos});
    return left;
  };
  contents([&](std::string_view piece) {
    for (ZSTD_inBuffer input{piece.data(), piece.size(), 0}; input.pos < input.size;)
      step(input, ZSTD_e_continue);
  });
  for (ZSTD_inBuffer nothing{}; step(nothing, ZSTD_e_end) > 0;) {
  }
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
    const auto content = file.content();
    packed.set_size(content.size());
    packed.set_modified_at(file.modified_nanoseconds);
    packed.set_executable(file.executable);
    RunningDigest sum(digest(file.suffix, entry.content_digest()));
    content.copy_to([&](std::string_view piece) { sum.add(piece); });
    entry.set_content_digest(sum.value());
  }
  return entry;
}

WrittenPack write_pack(const v1::PackManifest& manifest, const PackContents& contents,
                       const ByteSink& output) {
  WrittenPack written{std::string(sizeof(Header), '\0'), ""};
  const auto plain = manifest.SerializeAsString();
  compress(
      plain.size(), [&](const ByteSink& sink) { sink(plain); },
      [&](std::string_view piece) { written.manifest += piece; });
  output(written.header);
  output(written.manifest);

  Header header{
      magic, pack_format_version,      static_cast<std::uint32_t>(written.manifest.size()),
      0,     digest(written.manifest), 0};
  std::uint64_t bytes = 0;
  for (const auto& entry : manifest.entries()) bytes += content_bytes(entry);
  RunningDigest sum;
  compress(bytes, contents, [&](std::string_view piece) {
    sum.add(piece);
    header.body_bytes += piece.size();
    output(piece);
  });
  header.body_digest = sum.value();
  written.header.assign(reinterpret_cast<const char*>(&header), sizeof header);
  return written;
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

}  // namespace preheat::daemon::cache
