#include "daemon/cache/store/names.h"

#include <algorithm>

#include <fmt/core.h>

#include "common/digest.h"
#include "common/text.h"

namespace preheat::daemon::cache {
namespace {

std::optional<PackName> parse_pack_name(const std::string& name) {
  const auto parts = split(name, ".");
  if (parts.size() != 5 || parts[4] != "pack" || printable(name) != name) return std::nullopt;
  const auto generation = parse_number<std::uint32_t>(parts[1]);
  const auto bytes = parse_number<std::uint32_t>(parts[2]);
  if (!generation || !bytes) return std::nullopt;
  return PackName{name, std::string(parts[0]), *generation, *bytes};
}

std::optional<std::uint64_t> parse_generation(const std::string& name) {
  const auto parts = split(name, ".");
  if (parts.size() != 2 || parts[0] != "generation") return std::nullopt;
  return parse_number<std::uint32_t>(parts[1]);
}

std::optional<ClearedTools::value_type> parse_cleared_tool(const std::string& name) {
  const auto parts = split(name, ".");
  if (parts.size() != 3 || parts[0] != "cleared" || printable(name) != name) return std::nullopt;
  const auto below = parse_number<std::uint32_t>(parts[2]);
  if (!below || *below % deletion_step != 0) return std::nullopt;
  return ClearedTools::value_type(parts[1], *below);
}

/// Exactly our own names: the directory may hold the user's draft.tex too.
bool is_debris(const std::string& name) {
  if (name.starts_with("damaged.")) return parse_pack_name(name.substr(8)).has_value();
  return name.starts_with("draft.") && name.size() == 22 &&
         name.find_first_not_of("0123456789abcdef", 6) == std::string::npos;
}

}  // namespace

PackName new_pack_name(const std::string& platform, std::uint64_t generation, std::uint64_t bytes) {
  return {fmt::format("{}.{}.{}.{}.pack", platform, generation, bytes, random_name()), platform,
          generation, bytes};
}

std::string generation_name(std::uint64_t generation) {
  return fmt::format("generation.{}", generation);
}

std::string cleared_tool_name(const std::string& tool, std::uint32_t below) {
  return fmt::format("cleared.{}.{}", tool, below);
}

Listing read_listing(std::span<const std::string> names) {
  Listing listing;
  for (const auto& name : names) {
    listing.generation = std::max(listing.generation, parse_generation(name).value_or(0));
    if (const auto cleared = parse_cleared_tool(name)) {
      auto& below = listing.cleared_tools[cleared->first];
      below = std::max(below, cleared->second);
    }
  }
  for (const auto& name : names) {
    const auto pack = parse_pack_name(name);
    const auto generation = pack ? pack->generation : parse_generation(name);
    const auto cleared = parse_cleared_tool(name);
    if (is_debris(name)) {
      listing.debris.push_back(name);
    } else if ((generation && *generation < listing.generation) ||
               (cleared && cleared->second < listing.cleared_tools.at(cleared->first))) {
      listing.obsolete.push_back(name);
    } else if (pack && pack->generation == listing.generation) {
      listing.packs.push_back(*pack);
    }
  }
  return listing;
}

}  // namespace preheat::daemon::cache
