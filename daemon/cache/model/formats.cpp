#include "daemon/cache/model/formats.h"

#include <elf.h>
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <array>
#include <memory>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "common/cuda_cache.h"
#include "daemon/cache/model/pickle.h"

namespace preheat::daemon::cache {
namespace {

bool is_complete_elf(const FileContent& content) {
  const auto header = content.value_at<Elf64_Ehdr>(0);
  if (!header || content.read(0, SELFMAG) != ELFMAG || header->e_ident[EI_CLASS] != ELFCLASS64)
    return false;
  if (!content.holds(header->e_phoff, std::uint64_t{header->e_phnum} * header->e_phentsize))
    return false;
  for (std::uint64_t index = 0; index < header->e_shnum; ++index) {
    const auto section =
        content.value_at<Elf64_Shdr>(header->e_shoff + index * header->e_shentsize);
    if (!section) return false;
    // A cubin has types of its own for memory that takes no room in the file.
    const bool in_file = section->sh_type != SHT_NOBITS && section->sh_type < SHT_LOPROC;
    if (in_file && !content.holds(section->sh_offset, section->sh_size)) return false;
  }
  return header->e_shnum > 0;
}

/// Only the nesting is followed: Python writes NaN and Infinity, which a parser would refuse.
struct JsonNesting {
  void add(char byte) {
    if (std::exchange(is_escaped, false)) return;
    if (in_string) {
      is_escaped = byte == '\\';
      in_string = byte != '"';
    } else if (std::isspace(static_cast<unsigned char>(byte)) == 0) {
      const bool opens = byte == '{' || byte == '[';
      if (depth == 0 && (has_begun || !opens)) is_broken = true;
      has_begun = true;
      in_string = byte == '"';
      if (opens) ++depth;
      if (byte == '}' || byte == ']') --depth;
    }
  }

  std::int64_t depth = 0;
  bool has_begun = false;
  bool in_string = false;
  bool is_escaped = false;
  bool is_broken = false;
};

bool is_complete_json(const FileContent& content) {
  JsonNesting nesting;
  content.copy_to([&](std::string_view piece) {
    for (const char byte : piece) nesting.add(byte);
  });
  return nesting.has_begun && nesting.depth == 0 && !nesting.is_broken;
}

/// LLVM bitcode is a row of blocks that tell their lengths, and a module ends in its string table.
bool is_complete_bitcode(const FileContent& content) {
  constexpr std::uint32_t string_table = 23;
  if (content.read(0, 4) != "BC\xc0\xde") return false;
  std::uint64_t position = 4;
  bool has_strings = false;
  while (const auto block = content.value_at<std::array<std::uint32_t, 2>>(position)) {
    const auto [kind, words] = *block;
    if ((kind & 3) != 1) break;
    has_strings = has_strings || (kind >> 2 & 0xff) == string_table;
    position += 8 + 4 * std::uint64_t{words};
  }
  bool is_padding = true;
  content.copy_to(
      [&](std::string_view rest) { is_padding &= rest.find_first_not_of('\0') == rest.npos; },
      position);
  return has_strings && position <= content.size() && is_padding;
}

bool is_complete_zstd(const FileContent& content) {
  const std::unique_ptr<ZSTD_DCtx, std::size_t (*)(ZSTD_DCtx*)> zstd(ZSTD_createDCtx(),
                                                                     ZSTD_freeDCtx);
  if (!zstd) throw std::bad_alloc();
  std::vector<char> discarded(ZSTD_DStreamOutSize());
  std::size_t wanted = 1;  // 0 at the end of a frame.
  content.copy_to([&](std::string_view piece) {
    // It keeps the frame's last byte in the input until all of the output is out.
    for (ZSTD_inBuffer input{piece.data(), piece.size(), 0};
         input.pos < input.size && ZSTD_isError(wanted) == 0;) {
      ZSTD_outBuffer output{discarded.data(), discarded.size(), 0};
      wanted = ZSTD_decompressStream(zstd.get(), &output, &input);
    }
  });
  return wanted == 0;
}

bool is_complete_zlib(const FileContent& content) {
  z_stream stream{};
  if (inflateInit(&stream) != Z_OK) return false;
  const std::unique_ptr<z_stream, int (*)(z_stream*)> cleanup(&stream, inflateEnd);
  std::vector<Bytef> discarded(1 << 16);
  int status = Z_OK;
  content.copy_to([&](std::string_view piece) {
    stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(piece.data()));
    stream.avail_in = static_cast<uInt>(piece.size());
    while (status == Z_OK && stream.avail_in > 0) {
      stream.next_out = discarded.data();
      stream.avail_out = static_cast<uInt>(discarded.size());
      status = inflate(&stream, Z_NO_FLUSH);
    }
  });
  return status == Z_STREAM_END;
}

bool is_complete_compressed(const FileContent& content) {
  return content.value_at<std::uint32_t>(0) == ZSTD_MAGICNUMBER ? is_complete_zstd(content)
                                                                : is_complete_zlib(content);
}

/// The SHA-1 of the rest, in hexadecimal, comes first.
bool is_complete_sha1_prefixed(const FileContent& content) {
  std::array<unsigned char, SHA_DIGEST_LENGTH> sum{};
  const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> sha1(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  if (content.size() <= 2 * sum.size() || !sha1 || EVP_DigestInit(sha1.get(), EVP_sha1()) != 1)
    return false;
  content.copy_to(
      [&](std::string_view piece) { EVP_DigestUpdate(sha1.get(), piece.data(), piece.size()); },
      2 * sum.size());
  EVP_DigestFinal(sha1.get(), sum.data(), nullptr);
  return content.read(0, 2 * sum.size()) == fmt::format("{:02x}", fmt::join(sum, ""));
}

bool is_complete_cuda(const FileContent& content) {
  return cuda_entry_key_bytes(content.read(0, cuda_entry_header_bytes), content.size()).has_value();
}

bool is_complete_sqlite(const FileContent& content) {
  const auto page_bytes = content.value_at<std::uint16_t>(16);
  const auto pages = content.value_at<std::uint32_t>(28);
  if (content.read(0, 15) != "SQLite format 3" || !page_bytes || !pages) return false;
  const std::uint64_t size = __builtin_bswap16(*page_bytes);  // 1 stands for 65536.
  return content.size() == (size == 1 ? 65536 : size) * __builtin_bswap32(*pages);
}

}  // namespace

bool is_complete(Format format, const FileContent& content) {
  using internal::Tool;
  switch (format) {
    case Tool::BITCODE: return is_complete_bitcode(content);
    case Tool::COMPRESSED: return is_complete_compressed(content);
    case Tool::CUDA: return is_complete_cuda(content);
    case Tool::ELF: return is_complete_elf(content);
    case Tool::JSON: return is_complete_json(content);
    case Tool::LINES: return content.value_at<char>(content.size() - 1) == '\n';
    case Tool::NUMBA_INDEX:
    case Tool::PICKLE: return walk_pickles(content, [](const PickleStep&) {});
    case Tool::SHA1_PREFIXED: return is_complete_sha1_prefixed(content);
    case Tool::SQLITE: return is_complete_sqlite(content);
    case Tool::FORMAT_UNSPECIFIED:
    case internal::Tool_Format_Tool_Format_INT_MIN_SENTINEL_DO_NOT_USE_:
    case internal::Tool_Format_Tool_Format_INT_MAX_SENTINEL_DO_NOT_USE_: break;
  }
  return true;
}

}  // namespace preheat::daemon::cache
