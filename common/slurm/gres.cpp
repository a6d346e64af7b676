#include "common/slurm/gres.h"

#include <algorithm>

#include "common/error.h"
#include "common/host_list.h"
#include "common/slurm/conf.h"
#include "common/text.h"

namespace preheat {
namespace {

/// Splits at the commas that are outside brackets and parentheses.
std::vector<std::string_view> list_items(std::string_view text) {
  std::vector<std::string_view> items;
  std::size_t start = 0;
  int depth = 0;
  for (std::size_t index = 0; index < text.size(); ++index) {
    if (text[index] == '[' || text[index] == '(') ++depth;
    if (text[index] == ']' || text[index] == ')') --depth;
    if (text[index] != ',' || depth > 0) continue;
    items.push_back(text.substr(start, index - start));
    start = index + 1;
  }
  if (start < text.size()) items.push_back(text.substr(start));
  return items;
}

/// "[0-1,4]" has three. Throws like expand_hosts.
std::vector<std::string> expand_brackets(std::string_view text) {
  auto endings = expand_hosts(fmt::format("n{}", text));
  for (auto& ending : endings) ending.erase(0, 1);
  return endings;
}

/// "/dev/nvidia[0-1,4],/dev/nvidia7" has four.
std::vector<std::string> expand_files(std::string_view list) {
  std::vector<std::string> files;
  for (const auto item : list_items(list)) {
    const auto bracket = item.find('[');
    if (bracket == std::string_view::npos) {
      files.emplace_back(item);
      continue;
    }
    for (const auto& ending : expand_brackets(item.substr(bracket))) {
      files.push_back(std::string(item.substr(0, bracket)) + ending);
    }
  }
  return files;
}

std::string_view field_of(std::string_view line, std::string_view key) {
  for (const auto word : split(line, " ")) {
    if (word.starts_with(key)) return word.substr(key.size());
  }
  return {};
}

}  // namespace

internal::GresOrder parse_gres_order(std::string_view log) {
  internal::GresOrder order;
  for (const auto line : split(log, "\n")) {
    if (line.find("Gres Name=gpu ") == std::string_view::npos) continue;
    const auto count = parse_number<std::size_t>(field_of(line, "Count="));
    const auto files = expand_files(printable(field_of(line, "File="), line.size()));
    if (count == 0U) continue;
    if (count == 1U && !files.empty()) {
      order.add_gpus()->mutable_device_files()->Assign(files.begin(), files.end());
    } else if (count == files.size()) {
      for (const auto& file : files) order.add_gpus()->add_device_files(file);
    } else {
      fail(Fault::bad_input, "slurmd -G does not name a file for each GPU: {}",
           printable(line, 200));
    }
  }
  return order;
}

void resolve_device_files(internal::GresOrder& order, const fs::path& sysfs) {
  for (auto& gpu : *order.mutable_gpus()) {
    for (auto& name : *gpu.mutable_device_files()) {
      std::error_code error;
      const auto target = fs::canonical(name, error);
      if (!error) name = printable(target.string());
      if (!name.starts_with("/dev/dri/card")) continue;
      const auto siblings = sysfs / "class/drm" / fs::path(name).filename() / "device/drm";
      for (const auto& sibling : names_in(siblings)) {
        if (sibling.starts_with("renderD")) name = "/dev/dri/" + printable(sibling);
      }
    }
  }
}

std::optional<std::vector<std::string>> parse_gres_used(std::string_view text) {
  constexpr std::string_view mark = "(IDX:";
  std::vector<std::string> indices;
  for (const auto item : list_items(trim(text))) {
    const auto name = item.substr(0, item.find(':'));
    if (name != "gpu" && name != "shard" && name != "mps") continue;
    // Older releases print "(null)" for a missing type, so the details are the last parentheses.
    const auto details = item.ends_with(')') ? item.rfind('(') : item.size();
    const auto head = item.substr(0, details);
    if (std::ranges::count(item, '(') != std::ranges::count(item, ')')) return std::nullopt;
    const auto count = parse_number<std::size_t>(head.substr(head.rfind(':') + 1));
    if (count == 0U) continue;
    if (!count || !item.substr(head.size()).starts_with(mark)) return std::nullopt;
    const auto ranges = item.substr(details + mark.size(), item.size() - details - mark.size() - 1);
    try {
      const auto named = expand_brackets(fmt::format("[{}]", ranges));
      if (name == "gpu" && named.size() != count) return std::nullopt;  // Slurm cuts a long list.
      indices.insert(indices.end(), named.begin(), named.end());
    } catch (const Error&) {
      return std::nullopt;
    }
  }
  return indices;
}

std::optional<std::string> parse_job_gres(std::string_view text, std::string_view node) {
  // All such lines count, since a job's name or comment can imitate one.
  std::vector<std::string> found;
  for (const auto line : split(text, "\n")) {
    if (trim(line).starts_with("Nodes=") &&
        names_host(std::string(field_of(line, "Nodes=")), node)) {
      found.emplace_back(field_of(line, "GRES="));
    }
  }
  return found.empty() ? std::nullopt : std::optional(join(found, ","));
}

}  // namespace preheat
