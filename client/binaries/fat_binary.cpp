#include "client/binaries/fat_binary.h"

#include <algorithm>
#include <array>
#include <optional>

#include "common/bytes.h"
#include "common/error.h"

namespace preheat::client {
namespace {

constexpr std::uint32_t magic_number = 0xBA55ED50;

struct Header {
  std::uint32_t magic;
  std::uint16_t version;
  std::uint16_t header_bytes;
  std::uint64_t entry_bytes;
};

struct EntryHeader {
  enum Flag : std::uint64_t { lz4 = 0x2000, zstd = 0x8000, exact = 0x100000, family = 0x200000 };

  std::uint16_t kind;
  std::uint16_t version;
  std::uint32_t header_bytes;
  std::uint64_t padded_bytes;
  std::uint32_t compressed_bytes;
  std::uint32_t options_offset;
  std::uint16_t minor_version;
  std::uint16_t major_version;
  std::uint32_t capability;
  std::uint64_t name_range;
  std::uint64_t flags;
  std::uint64_t reserved;
  std::uint64_t plain_bytes;
};
static_assert(sizeof(Header) == 16 && sizeof(EntryHeader) == 64);

std::optional<ImageKind> kind_of(const EntryHeader& entry) {
  switch (entry.kind) {
    case 1: return ImageKind::ptx;
    case 2: return ImageKind::cubin;
    case 8: return ImageKind::lto;
    default: return std::nullopt;
  }
}

Image describe(ImageKind kind, const EntryHeader& entry, const Extent& payload) {
  const auto has = [&](EntryHeader::Flag flag) { return (entry.flags & flag) != 0; };
  const auto suffix = has(EntryHeader::exact)    ? CudaArch::Suffix::exact
                      : has(EntryHeader::family) ? CudaArch::Suffix::family
                                                 : CudaArch::Suffix::none;
  Image image{.kind = kind,
              .arch = CudaArch{entry.capability, suffix}.name(),
              .plain_bytes = payload.size(),
              .file_offset = payload.start(),
              .stored_bytes = payload.size()};
  if (kind == ImageKind::ptx) image.isa = {entry.major_version, entry.minor_version};
  if (has(EntryHeader::lz4) || has(EntryHeader::zstd)) {
    image.compression = has(EntryHeader::zstd) ? Compression::zstd : Compression::lz4;
    image.stored_bytes = payload.part(0, entry.compressed_bytes, "a compressed image").size();
    image.plain_bytes = entry.plain_bytes;
  }
  return image;
}

std::vector<Image> read_entries(Extent rest) {
  std::vector<Image> images;
  while (rest.size() > 0) {
    const auto entry = rest.value_at<EntryHeader>(0, "an image's header");
    if (entry.header_bytes < sizeof entry) {
      fail(Fault::bad_input, "corrupt: the image at byte {} has a header of {} bytes", rest.start(),
           entry.header_bytes);
    }
    const auto payload = rest.part(entry.header_bytes, entry.padded_bytes, "an image");
    if (const auto kind = kind_of(entry)) images.push_back(describe(*kind, entry, payload));
    rest = rest.from(entry.header_bytes + entry.padded_bytes);
  }
  return images;
}

}  // namespace

bool starts_fat_binary(std::string_view bytes) {
  return read_at<std::uint32_t>(bytes, 0) == magic_number;
}

std::vector<Module> read_fat_binaries(const Extent& section) {
  std::vector<Module> modules;
  for (auto rest = section.without_padding(); rest.size() > 0; rest = rest.without_padding()) {
    const auto header = rest.value_at<Header>(0, "a fat binary's header");
    if (header.magic != magic_number || header.header_bytes < sizeof header) {
      fail(Fault::bad_input, "corrupt: no fat binary starts at byte {}", rest.start());
    }
    const auto entries = rest.part(header.header_bytes, header.entry_bytes, "a fat binary");
    modules.push_back({.platform = Module::Platform::cuda,
                       .images = read_entries(entries),
                       .file_offset = rest.start(),
                       .stored_bytes = header.header_bytes + entries.size()});
    rest = rest.from(modules.back().stored_bytes);
  }
  return modules;
}

std::string read_image(const Extent& file, const Image& image) {
  return decompress(image.compression, file.part(image.file_offset, image.stored_bytes, "an image"),
                    image.plain_bytes);
}

bool holds_kernels(const Extent& file, const Module& module) {
  if (module.images.empty()) return false;
  if (module.platform == Module::Platform::hip) return true;  // Clang makes no empty bundles.
  const Image* smallest = nullptr;
  for (const auto& image : module.images) {
    if (image.kind == ImageKind::lto) continue;
    if (smallest == nullptr || image.plain_bytes < smallest->plain_bytes) smallest = &image;
  }
  if (smallest == nullptr) return false;
  // In a cubin, each function has a section whose name starts so.
  const auto* mark = smallest->kind == ImageKind::ptx ? ".entry" : ".text.";
  return read_image(file, *smallest).find(mark) != std::string::npos;
}

}  // namespace preheat::client
