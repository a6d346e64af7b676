#include "daemon/cache/store/pack_reader.h"

#include <zstd.h>

#include "common/digest.h"
#include "common/running_digest.h"

namespace preheat::daemon::cache {

PackReader::PackReader(const KnownPack& pack, Source source)
    : pack_(pack),
      source_(std::move(source)),
      zstd_(ZSTD_createDCtx(), ZSTD_freeDCtx),
      next_offset_(pack.body_offset),
      output_(ZSTD_DStreamOutSize(), '\0') {
  if (!zstd_) throw std::bad_alloc();
  // Four times what we write. A pack that claims more must not take the node's memory.
  ZSTD_DCtx_setParameter(zstd_.get(), ZSTD_d_windowLogMax, 23);
}

void PackReader::expand_next(std::uint64_t bytes, const ByteSink& sink) {
  while (bytes > 0) {
    ZSTD_inBuffer input{input_.data(), input_.size(), input_used_};
    ZSTD_outBuffer output{output_.data(), std::min<std::uint64_t>(bytes, output_.size()), 0};
    if (ZSTD_isError(ZSTD_decompressStream(zstd_.get(), &output, &input)) != 0)
      throw DamagedPack("it does not decompress");
    input_used_ = input.pos;
    bytes -= output.pos;
    if (output.pos > 0) {
      sink({output_.data(), output.pos});
    } else if (input_used_ == input_.size()) {
      input_ = source_(next_offset_);
      if (input_.empty()) throw DamagedPack("its body is shorter than its manifest says");
      next_offset_ += input_.size();
      input_used_ = 0;
    }
  }
}

void PackReader::read_entry(int index, const FileReader& take) {
  const auto& entries = pack_.manifest.entries();
  for (; next_entry_ < index; ++next_entry_)
    expand_next(content_bytes(entries[next_entry_]), [](std::string_view) {});
  const auto& entry = entries[next_entry_++];
  entry_digest_ = 0;
  for (const auto& file : entry.files()) {
    file_ = &file;
    take(file);
  }
  if (entry_digest_ != entry.content_digest()) throw DamagedPack("an entry's checksum is wrong");
}

void PackReader::read_file(const ByteSink& sink) {
  RunningDigest sum(digest(file_->suffix(), entry_digest_));
  expand_next(file_->size(), [&](std::string_view piece) {
    sum.add(piece);
    sink(piece);
  });
  entry_digest_ = sum.value();
}

void PackReader::copy_entry(int index, const ByteSink& sink) {
  read_entry(index, [&](const v1::PackedFile&) { read_file(sink); });
}

}  // namespace preheat::daemon::cache
