#include "client/binaries/extent.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "common/error.h"
#include "common/units.h"

namespace preheat::client {

Extent Extent::whole_file(int descriptor) {
  struct stat facts {};
  if (fstat(descriptor, &facts) != 0) fail_errno("cannot tell its size");
  return {descriptor, 0, static_cast<std::uint64_t>(facts.st_size)};
}

Extent Extent::part(std::uint64_t offset, std::uint64_t size, std::string_view what) const {
  if (offset > size_ || size > size_ - offset) {
    fail(Fault::bad_input, "truncated or corrupt: {} runs past byte {}", what, start_ + size_);
  }
  return {descriptor_, start_ + offset, size};
}

Extent Extent::from(std::uint64_t offset) const {
  offset = std::min(offset, size_);
  return {descriptor_, start_ + offset, size_ - offset};
}

Extent Extent::without_padding() const {
  // Not every file system tells where its holes are.
  constexpr std::uint64_t max_zeros_read = 256 * mebibyte;
  auto rest = *this;
  for (std::uint64_t step = 64, zeros = 0; rest.size() > 0; zeros += step, step = 65536) {
    const auto first = rest.head(step).find_first_not_of('\0');
    if (first != std::string::npos) return rest.from(first);
    if (zeros > max_zeros_read) {
      fail(Fault::bad_input, "corrupt: more than {} of zeros start at byte {}",
           format_bytes(max_zeros_read), start_);
    }
    rest = rest.from(step);
    const auto data = lseek(descriptor_, static_cast<off_t>(rest.start_), SEEK_DATA);
    if (data < 0 && errno == ENXIO) return rest.from(rest.size());
    if (data >= 0) rest = rest.from(static_cast<std::uint64_t>(data) - rest.start_);
  }
  return rest;
}

std::string Extent::head(std::uint64_t max_bytes) const {
  std::string buffer(std::min(max_bytes, size_), '\0');
  for (std::size_t filled = 0; filled < buffer.size();) {
    const auto count = pread(descriptor_, buffer.data() + filled, buffer.size() - filled,
                             static_cast<off_t>(start_ + filled));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_errno("cannot read it");
    if (count == 0) fail(Fault::bad_input, "it shrank while it was being read");
    filled += count;
  }
  return buffer;
}

}  // namespace preheat::client
