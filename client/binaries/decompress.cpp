#include "client/binaries/decompress.h"

#include <lz4.h>
#include <zlib.h>
#include <zstd.h>

#include <functional>
#include <memory>

#include "common/error.h"

namespace preheat::client {
namespace {

constexpr std::size_t chunk_bytes = 64 * kibibyte;

[[noreturn]] void refuse(const Extent& packed, std::string_view cause) {
  fail(Fault::bad_input, "corrupt: the compressed data at byte {} {}", packed.start(), cause);
}

struct Step {
  std::size_t consumed = 0;
  std::size_t produced = 0;
  bool ended = false;
  bool failed = false;
};
using Decoder = std::function<Step(std::string_view input, std::string& output)>;

Decoder zstd_decoder() {
  const std::shared_ptr<ZSTD_DCtx> context(ZSTD_createDCtx(), ZSTD_freeDCtx);
  if (!context) throw std::bad_alloc();
  return [context](std::string_view input, std::string& output) {
    ZSTD_inBuffer from{input.data(), input.size(), 0};
    ZSTD_outBuffer to{output.data(), output.size(), 0};
    const auto status = ZSTD_decompressStream(context.get(), &to, &from);
    return Step{from.pos, to.pos, status == 0, ZSTD_isError(status) != 0};
  };
}

Decoder zlib_decoder() {
  const std::shared_ptr<z_stream> stream(new z_stream{}, [](z_stream* finished) {
    inflateEnd(finished);
    delete finished;
  });
  if (inflateInit(stream.get()) != Z_OK) throw std::bad_alloc();
  return [stream](std::string_view input, std::string& output) {
    stream->next_in = reinterpret_cast<Bytef*>(const_cast<char*>(input.data()));
    stream->avail_in = static_cast<uInt>(input.size());
    stream->next_out = reinterpret_cast<Bytef*>(output.data());
    stream->avail_out = static_cast<uInt>(output.size());
    const int status = inflate(stream.get(), Z_NO_FLUSH);
    return Step{input.size() - stream->avail_in, output.size() - stream->avail_out,
                status == Z_STREAM_END, status != Z_OK && status != Z_STREAM_END};
  };
}

/// Decodes until the stream ends or `wants_more` says no, and tells how much input that took.
std::uint64_t decode(Compression method, const Extent& packed,
                     const std::function<bool(std::string_view)>& wants_more) {
  const auto decoder = method == Compression::zstd ? zstd_decoder() : zlib_decoder();
  std::string input;
  std::string_view unread;
  std::string output(chunk_bytes, '\0');
  std::uint64_t consumed = 0;
  std::uint64_t produced = 0;
  while (true) {
    if (unread.empty()) unread = input = packed.from(consumed).head(chunk_bytes);
    const auto step = decoder(unread, output);
    if (step.failed) refuse(packed, "cannot be decoded");
    unread.remove_prefix(step.consumed);
    consumed += step.consumed;
    produced += step.produced;
    if (!wants_more({output.data(), step.produced}) || step.ended) return consumed;
    if (step.consumed == 0 && step.produced == 0) refuse(packed, "ends too early");
    // To zstd, a run of zeros is any number of empty blocks.
    if (consumed > mebibyte + 2 * produced) refuse(packed, "holds nothing");
    // Code shrinks a hundredfold at best. The allowance is for arrays of zeros.
    if (produced > 64 * mebibyte + 1024 * consumed) refuse(packed, "expands implausibly");
  }
}

std::string decompress_lz4(const Extent& packed, std::uint64_t plain_bytes) {
  if (plain_bytes > 255 * packed.size()) refuse(packed, "claims more than LZ4 can hold");
  std::string plain(plain_bytes, '\0');
  const int size =
      LZ4_decompress_safe(packed.bytes().data(), plain.data(), static_cast<int>(packed.size()),
                          static_cast<int>(plain.size()));
  if (size < 0) refuse(packed, "cannot be decoded");
  plain.resize(size);
  return plain;
}

}  // namespace

std::string decompress(Compression method, const Extent& packed, std::uint64_t plain_bytes) {
  if (std::max(plain_bytes, packed.size()) > largest_image_bytes) {
    fail(Fault::bad_input, "the image at byte {} claims to be larger than {}", packed.start(),
         format_bytes(largest_image_bytes));
  }
  if (method == Compression::none) return packed.bytes();
  auto plain = method == Compression::lz4 ? decompress_lz4(packed, plain_bytes)
                                          : decompress_head(method, packed, plain_bytes + 1);
  if (plain.size() > plain_bytes) refuse(packed, "is longer than it claims");
  return plain;
}

std::string decompress_head(Compression method, const Extent& packed, std::uint64_t max_bytes) {
  std::string plain;
  decode(method, packed, [&](std::string_view piece) {
    plain += piece.substr(0, max_bytes - plain.size());
    return plain.size() < max_bytes;
  });
  return plain;
}

std::uint64_t stream_length(Compression method, const Extent& packed) {
  return decode(method, packed, [](std::string_view) { return true; });
}

}  // namespace preheat::client
