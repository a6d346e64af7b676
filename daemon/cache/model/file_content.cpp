#include "daemon/cache/model/file_content.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "common/error.h"

namespace preheat::daemon::cache {

FileContent::FileContent(const fs::path& path)
    : path_(path), file_(open_file(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK)) {
  const auto end = lseek(file_.get(), 0, SEEK_END);
  if (end < 0) fail_errno("cannot read {}", path.string());
  size_ = end;
}

std::string_view FileContent::read(std::uint64_t offset, std::uint64_t length) const {
  if (offset >= size_) return {};
  length = std::min(length, size_ - offset);
  if (file_ && (offset < window_start_ || !holds_range(window_, offset - window_start_, length))) {
    buffer_.resize(std::min(window_bytes, size_ - offset));
    lseek(file_.get(), static_cast<off_t>(offset), SEEK_SET);
    window_ = {buffer_.data(), read_up_to(file_.get(), buffer_.data(), buffer_.size(), path_)};
    window_start_ = offset;
  }
  return window_.substr(offset - window_start_, length);
}

void FileContent::copy_to(const ByteSink& sink, std::uint64_t from) const {
  for (std::string_view piece; !(piece = read(from)).empty(); from += piece.size()) sink(piece);
}

}  // namespace preheat::daemon::cache
