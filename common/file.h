/// File descriptors, and files that are read or replaced in one piece.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace preheat {

namespace fs = std::filesystem;

/// Owns a file descriptor.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  [[nodiscard]] int get() const { return number_; }
  [[nodiscard]] int release() { return std::exchange(number_, -1); }
  explicit operator bool() const { return number_ >= 0; }

 private:
  int number_ = -1;
};

/// open(2) with O_CLOEXEC; throws when it fails.
[[nodiscard]] Descriptor open_file(const fs::path& path, int flags, mode_t mode = 0600);

/// Fills `buffer` unless the file ends first, and returns the bytes read. `name` is for messages.
[[nodiscard]] std::size_t read_up_to(int descriptor, char* buffer, std::size_t size,
                                     const fs::path& name);
void write_all(int descriptor, std::string_view bytes, const fs::path& name);

[[nodiscard]] std::string read_file(const fs::path& path);
/// Nothing when the file cannot be read, as is usual under /proc and /sys.
[[nodiscard]] std::optional<std::string> try_read_file(const fs::path& path);

enum class Durability { process_crash, power_loss };

/// Readers see the old content or the new one, whenever the writer dies. One writer at a time.
void replace_file(const fs::path& path, std::string_view bytes, mode_t mode,
                  Durability durability = Durability::power_loss);

/// The names in a directory, sorted; none when it cannot be read.
[[nodiscard]] std::vector<std::string> names_in(const fs::path& directory);

}  // namespace preheat
