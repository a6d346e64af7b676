#include "kernels/fabric/transport.h"

#include <cctype>
#include <vector>

#include <fmt/core.h>

#include "common/text.h"

namespace preheat::kernels::fabric {

v1::Communication parse_mpi_version(std::string_view text) {
  v1::Communication communication;
  std::vector<std::string> name;
  for (auto word : split(text, " \t,:")) {
    if (word.size() > 1 && word[0] == 'v' && std::isdigit(word[1]) != 0) word.remove_prefix(1);
    if (std::isdigit(word[0]) != 0) {
      communication.set_version(printable(word, 40));
      break;
    }
    if (word != "Version") name.emplace_back(word);
  }
  communication.set_library(printable(join(name, " "), 80));
  return communication;
}

std::string open_mpi_transport(std::string_view maps) {
  std::vector<std::string> found;
  for (const std::string_view framework : {"pml", "mtl", "btl"}) {
    const auto prefix = fmt::format("/mca_{}_", framework);
    std::set<std::string_view> names;
    for (const auto line : split(maps, "\n")) {
      const auto at = line.rfind(prefix);
      if (at == std::string_view::npos) continue;
      const auto name = line.substr(at + prefix.size());
      names.insert(name.substr(0, name.find('.')));
    }
    for (const auto* idle : {"self", "v", "monitoring"}) names.erase(idle);
    for (const auto name : names) found.push_back(fmt::format("{}/{}", framework, name));
  }
  return printable(join(found, ", "));
}

std::string nccl_version_text(int code) {
  const int major = code < 10000 ? 1000 : 10000;  // The code gained a digit in 2.9.
  return fmt::format("{}.{}.{}", code / major, code % major / 100, code % 100);
}

std::set<std::string> nccl_transports(std::string_view log) {
  constexpr std::string_view marker = " via ";
  std::set<std::string> transports;
  for (const auto line : split(log, "\n")) {
    const auto at = line.find(marker);
    if (at == std::string_view::npos) continue;
    const auto rest = line.substr(at + marker.size());
    std::vector<std::string> parts;
    for (const auto part : split(rest.substr(0, rest.find(' ')), "/")) {
      // A number is that of an adapter or a rank.
      if (std::isdigit(part[0]) == 0) parts.emplace_back(part.substr(0, part.find('(')));
    }
    if (!parts.empty() &&
        std::set<std::string>{"NET", "P2P", "SHM", "COLLNET"}.contains(parts[0])) {
      transports.insert(printable(join(parts, "/"), 80));
    }
  }
  return transports;
}

}  // namespace preheat::kernels::fabric
