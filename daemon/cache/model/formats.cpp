#include "daemon/cache/model/formats.h"

#include <elf.h>
#include <openssl/sha.h>
#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <array>
#include <optional>

#include <fmt/format.h>

#include "common/bytes.h"
#include "common/cuda_cache.h"
#include "common/text.h"

namespace preheat::daemon::cache {
namespace {

bool is_complete_elf(std::string_view bytes) {
  const auto header = read_at<Elf64_Ehdr>(bytes, 0);
  if (!header || !bytes.starts_with(ELFMAG) || header->e_ident[EI_CLASS] != ELFCLASS64)
    return false;
  if (!holds_range(bytes, header->e_phoff, std::uint64_t{header->e_phnum} * header->e_phentsize)) {
    return false;
  }
  for (std::uint64_t index = 0; index < header->e_shnum; ++index) {
    const auto section = read_at<Elf64_Shdr>(bytes, header->e_shoff + index * header->e_shentsize);
    if (!section) return false;
    // A cubin has types of its own for memory that takes no room in the file.
    const bool in_file = section->sh_type != SHT_NOBITS && section->sh_type < SHT_LOPROC;
    if (in_file && !holds_range(bytes, section->sh_offset, section->sh_size)) return false;
  }
  return header->e_shnum > 0;
}

/// Only the nesting is followed: Python writes NaN and Infinity, which a parser would refuse.
bool is_complete_json(std::string_view bytes) {
  bytes = trim(bytes);
  if (!bytes.starts_with('{') && !bytes.starts_with('[')) return false;
  int depth = 0;
  bool in_string = false;
  for (std::size_t position = 0; position < bytes.size(); ++position) {
    const char byte = bytes[position];
    if (byte == '"') in_string = !in_string;
    if (byte == '\\') ++position;
    if (in_string) continue;
    if (byte == '{' || byte == '[') ++depth;
    if ((byte == '}' || byte == ']') && --depth == 0) return position + 1 == bytes.size();
  }
  return false;
}

/// LLVM bitcode is a row of blocks that tell their lengths, and a module ends in its string table.
bool is_complete_bitcode(std::string_view bytes) {
  constexpr std::uint32_t string_table = 23;
  if (!bytes.starts_with("BC\xc0\xde")) return false;
  std::uint64_t position = 4;
  bool has_strings = false;
  while (const auto block = read_at<std::array<std::uint32_t, 2>>(bytes, position)) {
    const auto [kind, words] = *block;
    if ((kind & 3) != 1) break;
    has_strings = has_strings || (kind >> 2 & 0xff) == string_table;
    position += 8 + 4 * std::uint64_t{words};
  }
  return has_strings && position <= bytes.size() &&
         bytes.find_first_not_of('\0', position) == std::string_view::npos;
}

/// The length of the argument that follows a pickle opcode, for protocols 2 to 5.
std::optional<std::uint64_t> pickle_argument(char opcode, std::string_view rest) {
  const auto among = [&](std::string_view opcodes) { return opcodes.find(opcode) != rest.npos; };
  const auto counted = [&](auto length) -> std::optional<std::uint64_t> {
    if (!length || *length > rest.size()) return std::nullopt;
    return sizeof *length + *length;
  };
  if (among("Khq\x80\x82")) return 1;
  if (among("M\x83")) return 2;
  if (among("Jjr\x84")) return 4;
  if (among("G\x95")) return 8;
  if (among("UC\x8a\x8c")) return counted(read_at<std::uint8_t>(rest, 0));
  if (among("TBX\x8b")) return counted(read_at<std::uint32_t>(rest, 0));
  if (among("\x8d\x8e\x96")) return counted(read_at<std::uint64_t>(rest, 0));
  if (opcode == 'c') {
    const auto end = rest.find('\n', rest.find('\n') + 1);
    return end == rest.npos ? std::nullopt : std::optional(end + 1);
  }
  if (among("(.012NQRabd}el]ost)u\x81\x85\x86\x87\x88\x89\x8f\x90\x91\x92\x93\x94\x97\x98")) {
    return 0;
  }
  return std::nullopt;
}

/// One pickle or several in a row. They are walked, never loaded.
bool is_complete_pickle(std::string_view bytes) {
  char opcode = 0;
  if (!bytes.starts_with('\x80')) return false;
  while (!bytes.empty()) {
    opcode = bytes.front();
    bytes.remove_prefix(1);
    const auto length = pickle_argument(opcode, bytes);
    if (!length || *length > bytes.size()) return false;
    bytes.remove_prefix(*length);
  }
  return opcode == '.';
}

/// One zstd frame or one zlib stream.
bool is_complete_compressed(std::string_view bytes) {
  if (read_at<std::uint32_t>(bytes, 0) == ZSTD_MAGICNUMBER) {
    return ZSTD_findFrameCompressedSize(bytes.data(), bytes.size()) == bytes.size();
  }
  z_stream stream{};
  if (inflateInit(&stream) != Z_OK) return false;
  stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(bytes.data()));
  stream.avail_in = static_cast<uInt>(bytes.size());
  std::vector<Bytef> discarded(1 << 16);
  int status = Z_OK;
  while (status == Z_OK) {
    stream.next_out = discarded.data();
    stream.avail_out = static_cast<uInt>(discarded.size());
    status = inflate(&stream, Z_NO_FLUSH);
  }
  inflateEnd(&stream);
  return status == Z_STREAM_END;
}

/// The SHA-1 of the rest, in hexadecimal, comes first.
bool is_complete_sha1_prefixed(std::string_view bytes) {
  std::array<unsigned char, SHA_DIGEST_LENGTH> sum{};
  if (bytes.size() <= 2 * sum.size()) return false;
  const auto content = bytes.substr(2 * sum.size());
  SHA1(reinterpret_cast<const unsigned char*>(content.data()), content.size(), sum.data());
  return bytes.starts_with(fmt::format("{:02x}", fmt::join(sum, "")));
}

bool is_complete_cuda(std::string_view bytes) {
  return cuda_entry_key_bytes(bytes, bytes.size()).has_value();
}

bool is_complete_sqlite(std::string_view bytes) {
  const auto page_bytes = read_at<std::uint16_t>(bytes, 16);
  const auto pages = read_at<std::uint32_t>(bytes, 28);
  if (!bytes.starts_with("SQLite format 3") || !page_bytes || !pages) return false;
  const std::uint64_t size = __builtin_bswap16(*page_bytes);  // 1 stands for 65536.
  return bytes.size() == (size == 1 ? 65536 : size) * __builtin_bswap32(*pages);
}

}  // namespace

bool is_complete(Format format, std::string_view bytes) {
  using internal::Tool;
  switch (format) {
    case Tool::BITCODE: return is_complete_bitcode(bytes);
    case Tool::COMPRESSED: return is_complete_compressed(bytes);
    case Tool::CUDA: return is_complete_cuda(bytes);
    case Tool::ELF: return is_complete_elf(bytes);
    case Tool::JSON: return is_complete_json(bytes);
    case Tool::LINES: return bytes.ends_with('\n');
    case Tool::NUMBA_INDEX:
    case Tool::PICKLE: return is_complete_pickle(bytes);
    case Tool::SHA1_PREFIXED: return is_complete_sha1_prefixed(bytes);
    case Tool::SQLITE: return is_complete_sqlite(bytes);
    case Tool::FORMAT_UNSPECIFIED:
    case internal::Tool_Format_Tool_Format_INT_MIN_SENTINEL_DO_NOT_USE_:
    case internal::Tool_Format_Tool_Format_INT_MAX_SENTINEL_DO_NOT_USE_: break;
  }
  return true;
}

}  // namespace preheat::daemon::cache
