/// A file that the user names, possibly as root and in a directory that others can write.
#pragma once

#include <string_view>

#include "common/command_line.h"
#include "common/file.h"

namespace preheat::client {

/// An option that sets `path`, which must outlive the parsing.
[[nodiscard]] Command::Option output_file_option(std::string names, std::string value_name,
                                                 std::string help, fs::path& path);

/// Throws Fault::bad_input unless write_output() could make this file. Leaves nothing behind.
void require_writable(const fs::path& path);

/// Atomic. Unlike replace_file(), it uses a temporary file with a random name, so two
/// writers do not mix. A new file obeys the umask, and a replaced one keeps its permissions.
void write_output(const fs::path& path, std::string_view bytes);

}  // namespace preheat::client
