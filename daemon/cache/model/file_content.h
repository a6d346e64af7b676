/// The bytes of a file, in memory or read through a small window, so that size costs no memory.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "common/bytes.h"
#include "common/file.h"

namespace preheat::daemon::cache {

/// Takes bytes, piece by piece.
using ByteSink = std::function<void(std::string_view)>;

class FileContent {
 public:
  /// The longest read that is sure to be served in full.
  static constexpr std::uint64_t window_bytes = 256 * 1024;

  /// `bytes` must outlive this.
  explicit FileContent(std::string_view bytes) : size_(bytes.size()), window_(bytes) {}
  explicit FileContent(const fs::path& path);
  FileContent(const FileContent&) = delete;
  FileContent& operator=(const FileContent&) = delete;

  [[nodiscard]] std::uint64_t size() const { return size_; }
  [[nodiscard]] bool holds(std::uint64_t offset, std::uint64_t length) const {
    return offset <= size_ && length <= size_ - offset;
  }

  /// Valid until the next read. Shorter at the end of the file.
  [[nodiscard]] std::string_view read(std::uint64_t offset,
                                      std::uint64_t length = window_bytes) const;
  template <typename Value>
  [[nodiscard]] std::optional<Value> value_at(std::uint64_t offset) const {
    return read_at<Value>(read(offset, sizeof(Value)), 0);
  }
  void copy_to(const ByteSink& sink, std::uint64_t from = 0) const;

 private:
  fs::path path_;
  Descriptor file_;
  std::uint64_t size_ = 0;
  mutable std::string buffer_;
  mutable std::string_view window_;
  mutable std::uint64_t window_start_ = 0;
};

}  // namespace preheat::daemon::cache
