/// Streams entries out of a pack, in constant memory.
#pragma once

#include <functional>
#include <memory>

#include "daemon/cache/store/pack.h"

struct ZSTD_DCtx_s;  // NOLINT(readability-identifier-naming)

namespace preheat::daemon::cache {

/// Each entry is checked against its digest in the manifest, so it can be used before the rest of
/// the pack has been read, and what follows the last wanted one is never fetched.
class PackReader {
 public:
  /// Gives the pack's next bytes, from an offset. None at its end.
  using Source = std::function<std::string(std::uint64_t offset)>;
  /// Gets each file in turn, and must call read_file() once.
  using FileReader = std::function<void(const v1::PackedFile&)>;

  /// `pack` must outlive this.
  PackReader(const KnownPack& pack, Source source);

  /// For entries in the manifest's order. Throws DamagedPack, also after the last file was read.
  void read_entry(int index, const FileReader& take);
  void read_file(const ByteSink& sink);
  /// The same, with the files one after another.
  void copy_entry(int index, const ByteSink& sink);

  /// How far into the pack the source has been read.
  [[nodiscard]] std::uint64_t fetched_bytes() const { return next_offset_; }

 private:
  void expand_next(std::uint64_t bytes, const ByteSink& sink);

  const KnownPack& pack_;
  Source source_;
  std::unique_ptr<ZSTD_DCtx_s, std::size_t (*)(ZSTD_DCtx_s*)> zstd_;
  std::uint64_t next_offset_;
  std::string input_;
  std::size_t input_used_ = 0;
  std::string output_;
  int next_entry_ = 0;
  const v1::PackedFile* file_ = nullptr;
  std::uint64_t entry_digest_ = 0;
};

}  // namespace preheat::daemon::cache
