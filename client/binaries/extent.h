/// A range of an open file, from which only the bytes that are asked for are read.
///
/// Mapping would be simpler, but a library's thousands of scattered headers would then make most of
/// it resident, and a file that is rewritten meanwhile would kill us with SIGBUS.
#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

namespace preheat::client {

/// Reaching past the end throws Fault::bad_input, with `what` named as truncated.
class Extent {
 public:
  /// The descriptor must outlive every extent of it.
  Extent(int descriptor, std::uint64_t start, std::uint64_t size)
      : descriptor_(descriptor), start_(start), size_(size) {}
  [[nodiscard]] static Extent whole_file(int descriptor);

  /// From the start of the file.
  [[nodiscard]] std::uint64_t start() const { return start_; }
  [[nodiscard]] std::uint64_t size() const { return size_; }

  [[nodiscard]] Extent part(std::uint64_t offset, std::uint64_t size, std::string_view what) const;
  /// Empty when `offset` is past the end.
  [[nodiscard]] Extent from(std::uint64_t offset) const;
  /// What follows the zeros at the start. A sparse file's holes are not read.
  [[nodiscard]] Extent without_padding() const;

  /// The first `max_bytes` bytes, or all if there are fewer.
  [[nodiscard]] std::string head(std::uint64_t max_bytes) const;
  [[nodiscard]] std::string bytes() const { return head(size_); }

  template <typename Value>
  [[nodiscard]] Value value_at(std::uint64_t offset, std::string_view what) const {
    Value value{};
    std::memcpy(&value, part(offset, sizeof value, what).bytes().data(), sizeof value);
    return value;
  }

 private:
  int descriptor_;
  std::uint64_t start_;
  std::uint64_t size_;
};

}  // namespace preheat::client
