#include "client/binaries/hip_bundle.h"

#include <algorithm>

#include "common/bytes.h"
#include "common/error.h"
#include "common/text.h"

namespace preheat::client {
namespace {

constexpr std::string_view compressed_magic = "CCOB";
/// Room for a thousand targets.
constexpr std::uint64_t largest_table_bytes = 64 * kibibyte;

struct BundleEntryHeader {
  std::uint64_t offset;
  std::uint64_t bytes;
  std::uint64_t id_bytes;
};

/// `table` is the start of a plain bundle that has at most `room` bytes. The module's stored_bytes
/// become that bundle's length.
Module read_table(std::string_view table, std::uint64_t room, std::uint64_t file_offset) {
  const auto require = [&](bool holds) {
    if (!holds) fail(Fault::bad_input, "truncated or corrupt: the bundle at byte {}", file_offset);
  };
  const auto count = read_at<std::uint64_t>(table, bundle_magic.size());
  require(table.starts_with(bundle_magic) && count);
  Module module{.platform = Module::Platform::hip, .file_offset = file_offset};
  std::uint64_t position = bundle_magic.size() + sizeof *count;
  for (std::uint64_t index = 0; index < *count; ++index) {
    const auto entry = read_at<BundleEntryHeader>(table, position);
    position += sizeof *entry;
    require(entry && holds_range(table, position, entry->id_bytes));
    require(entry->offset <= room && entry->bytes <= room - entry->offset);
    if (auto image = image_named(table.substr(position, entry->id_bytes), entry->bytes)) {
      module.images.push_back(std::move(*image));
    }
    position += entry->id_bytes;
    module.stored_bytes = std::max(module.stored_bytes, entry->offset + entry->bytes);
  }
  module.stored_bytes = std::max(module.stored_bytes, position);
  return module;
}

Module read_compressed(const Extent& rest) {
  constexpr std::string_view what = "a compressed bundle";
  const auto version = rest.value_at<std::uint16_t>(4, what);
  const auto method_number = rest.value_at<std::uint16_t>(6, what);
  if (version < 1 || version > 3 || method_number > 1) {
    fail(Fault::bad_input, "the compressed bundle at byte {} has an unknown version or method",
         rest.start());
  }
  const auto method = method_number == 0 ? Compression::zlib : Compression::zstd;
  // The total size, which version 1 lacks, then the plain size, then a hash.
  const std::uint64_t size_bytes = version == 3 ? 8 : 4;
  const auto size_at = [&](std::uint64_t offset) -> std::uint64_t {
    if (size_bytes == 8) return rest.value_at<std::uint64_t>(offset, what);
    return rest.value_at<std::uint32_t>(offset, what);
  };
  const std::uint64_t plain_size_offset = version == 1 ? 8 : 8 + size_bytes;
  const std::uint64_t header_bytes = plain_size_offset + size_bytes + 8;
  const auto total =
      version == 1 ? header_bytes + stream_length(method, rest.from(header_bytes)) : size_at(8);
  const auto stream = rest.part(0, total, what).from(header_bytes);
  auto module = read_table(decompress_head(method, stream, largest_table_bytes),
                           size_at(plain_size_offset), rest.start());
  module.stored_bytes = total;
  return module;
}

}  // namespace

bool starts_bundle(std::string_view bytes) {
  return bytes.starts_with(bundle_magic) || bytes.starts_with(compressed_magic);
}

std::vector<Module> read_bundles(const Extent& section) {
  std::vector<Module> modules;
  for (auto rest = section.without_padding(); rest.size() > 0; rest = rest.without_padding()) {
    const auto start = rest.head(largest_table_bytes);
    modules.push_back(start.starts_with(compressed_magic)
                          ? read_compressed(rest)
                          : read_table(start, rest.size(), rest.start()));
    rest = rest.from(modules.back().stored_bytes);
  }
  return modules;
}

std::optional<Image> image_named(std::string_view id, std::uint64_t bytes) {
  if (id.find("-spirv64-") != std::string_view::npos) {
    return Image{.kind = ImageKind::spirv, .arch = "amdgcnspirv", .plain_bytes = bytes};
  }
  const auto processor = id.find("-gfx");
  if (processor == std::string_view::npos) return std::nullopt;
  return Image{.kind = ImageKind::amdgcn,
               .arch = printable(id.substr(processor + 1), 100),
               .plain_bytes = bytes};
}

}  // namespace preheat::client
