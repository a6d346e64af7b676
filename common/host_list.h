/// Lists of nodes in Slurm's syntax: gpu[001-512],login3.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace preheat {

constexpr std::size_t max_hosts = 65536;

/// The names in the order typed, each once, whatever its letter case. Commas, semicolons, blanks
/// and line ends all separate, and a name may end in :PORT. Throws Fault::bad_input with the cause.
[[nodiscard]] std::vector<std::string> expand_hosts(std::string_view text);

/// The same for a file's text, in which # starts a comment. An error names the file and the
/// line.
[[nodiscard]] std::vector<std::string> expand_host_file(std::string_view text,
                                                        const std::string& file_name);

/// "gpu07" for "gpu07:9000".
[[nodiscard]] std::string without_port(const std::string& name);

/// The shortest usual spelling, sorted, which expands to the same set of names.
[[nodiscard]] std::string fold_hosts(const std::vector<std::string>& hosts);

}  // namespace preheat
