#include "common/host_list.h"

#include <algorithm>
#include <cctype>
#include <map>
#include <set>
#include <unordered_set>
#include <utility>

#include "common/error.h"
#include "common/text.h"
#include "common/typed.h"

namespace preheat {
namespace {

constexpr std::string_view decimal_digits = "0123456789";
constexpr std::string_view host_separators = ",; \t\r\n";
constexpr std::size_t longest_name = 255;
constexpr std::size_t longest_number = 18;
/// Ranges that overlap add no names, but take time.
constexpr std::size_t max_names_with_repeats = 4 * max_hosts;

[[noreturn]] void refuse(std::string_view item, std::string_view cause) {
  fail(Fault::bad_input, "\"{}\": {}", printable(item, 80), cause);
}

void require_room(std::string_view item, std::uint64_t hosts) {
  if (hosts > max_hosts) refuse(item, fmt::format("that makes more than {} nodes", max_hosts));
}

std::uint64_t parse_bound(std::string_view item, std::string_view text) {
  const auto number = parse_number<std::uint64_t>(text);
  if (!number || text.size() > longest_number) {
    refuse(item, "brackets hold numbers and ranges, as in [1-4,07]");
  }
  return *number;
}

/// "08-10,15" gives 08, 09, 10 and 15. As in Slurm, the lower bound sets the width.
std::vector<std::string> expand_ranges(std::string_view item, std::string_view ranges) {
  std::vector<std::string> numbers;
  for (const auto range : split(ranges, ",")) {
    const auto dash = range.find('-');
    const auto first = trim(range.substr(0, dash));
    const auto last = dash == std::string_view::npos ? first : trim(range.substr(dash + 1));
    const auto low = parse_bound(item, first);
    const auto high = parse_bound(item, last);
    if (high < low) refuse(item, fmt::format("the range runs backwards; write {}-{}", last, first));
    if (last.size() > first.size() && last.starts_with('0')) {
      refuse(item, fmt::format("{} and {} are padded differently", first, last));
    }
    require_room(item, numbers.size() + (high - low) + 1);
    for (auto number = low; number <= high; ++number) {
      numbers.push_back(fmt::format("{:0{}}", number, first.size()));
    }
  }
  if (numbers.empty()) refuse(item, "the brackets are empty");
  return numbers;
}

void require_plain(std::string_view item, std::string_view text) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '.' || letter == '-' || letter == '_' ||
           letter == ':';
  };
  if (text.find(']') != std::string_view::npos) refuse(item, "a ] has no [");
  if (text.find('/') != std::string_view::npos) refuse(item, "no name holds a /; a file is ^FILE");
  if (!std::ranges::all_of(text, is_plain)) {
    refuse(item, "a node's name holds letters, digits, dots, hyphens and underscores");
  }
}

std::vector<std::string> expand_item(std::string_view item) {
  // Names end up on the command lines of srun and ssh.
  if (item.starts_with('-')) refuse(item, "a node's name cannot start with a hyphen");
  std::vector<std::string> names{""};
  for (auto rest = item; !rest.empty();) {
    std::vector<std::string> endings;
    if (rest.starts_with('[')) {
      const auto close = rest.find(']');
      if (close == std::string_view::npos) refuse(item, "a [ has no ]");
      endings = expand_ranges(item, rest.substr(1, close - 1));
      rest.remove_prefix(close + 1);
    } else {
      endings.emplace_back(rest.substr(0, rest.find('[')));
      require_plain(item, endings[0]);
      rest.remove_prefix(endings[0].size());
    }
    require_room(item, names.size() * endings.size());
    if (names.back().size() + endings.back().size() > longest_name) {
      refuse(item, "the name is too long");
    }
    std::vector<std::string> longer;
    for (const auto& name : names) {
      for (const auto& ending : endings) longer.push_back(name + ending);
    }
    names = std::move(longer);
  }
  return names;
}

/// Splits at the host_separators that are outside brackets.
std::vector<std::string_view> items_of(std::string_view text) {
  std::vector<std::string_view> items;
  std::size_t start = 0;
  bool in_brackets = false;
  for (std::size_t index = 0; index <= text.size(); ++index) {
    if (index == text.size() ||
        (!in_brackets && host_separators.find(text[index]) != std::string_view::npos)) {
      if (index > start) items.push_back(text.substr(start, index - start));
      start = index + 1;
    } else if (text[index] == '[' || text[index] == ']') {
      in_brackets = text[index] == '[';
    }
  }
  return items;
}

void require_port(std::string_view item, std::string_view name) {
  const auto colon = name.find(':');
  if (colon == std::string_view::npos) return;
  if (colon == 0) refuse(item, "no name comes before the port");
  if (const auto port = name.substr(colon + 1);
      parse_number<std::uint16_t>(port).value_or(0) == 0) {
    refuse(item, fmt::format("\"{}\" is not a port from 1 to 65535", port));
  }
}

/// Removes the quotes that a spreadsheet or a pasted command line leaves around a name.
std::string_view unquoted(std::string_view item) {
  const auto first = item.find_first_not_of("\"'");
  if (first == std::string_view::npos) return {};
  return item.substr(first, item.find_last_not_of("\"'") - first + 1);
}

/// Gathers names, each once.
class HostList {
 public:
  void add(std::string_view typed) {
    const auto text = plain_typing(typed);
    for (const auto quoted : items_of(text)) {
      const auto item = unquoted(quoted);
      // A machine file repeats a name for each of the node's cores.
      if (item.empty() || !items_.emplace(item).second) continue;
      if (item.starts_with('[') && item.ends_with(']') && item.rfind('[') == 0) {
        refuse(item, "no name comes before the [; write it like gpu[1-4], without a blank");
      }
      for (auto& name : expand_item(item)) {
        if (++names_with_repeats_ > max_names_with_repeats) {
          refuse(item, fmt::format("with repeats, that makes more than {} names",
                                   max_names_with_repeats));
        }
        require_port(item, name);
        if (seen_.insert(lower_case(name)).second) hosts_.push_back(std::move(name));
      }
      require_room(item, hosts_.size());
    }
  }

  [[nodiscard]] const std::vector<std::string>& hosts() const { return hosts_; }

 private:
  std::vector<std::string> hosts_;
  std::unordered_set<std::string> seen_;
  std::unordered_set<std::string> items_;
  std::size_t names_with_repeats_ = 0;
};

struct ShorterFirst {
  bool operator()(const std::string& one, const std::string& other) const {
    return one.size() != other.size() ? one.size() < other.size() : one < other;
  }
};
using Numbers = std::set<std::string, ShorterFirst>;

std::string fold_numbers(const Numbers& numbers) {
  std::vector<std::string> ranges;
  for (auto next = numbers.begin(); next != numbers.end();) {
    const auto& first = *next;
    auto last = first;
    auto value = parse_number<std::uint64_t>(first).value_or(0);
    while (++next != numbers.end() && *next == fmt::format("{:0{}}", ++value, first.size())) {
      last = *next;
    }
    ranges.push_back(last == first ? first : fmt::format("{}-{}", first, last));
  }
  return numbers.size() == 1 ? ranges[0] : "[" + join(ranges, ",") + "]";
}

}  // namespace

std::vector<std::string> expand_hosts(std::string_view text) {
  HostList list;
  list.add(text);
  if (list.hosts().empty()) fail(Fault::bad_input, "the list names no node");
  return list.hosts();
}

std::vector<std::string> expand_host_file(std::string_view text, const std::string& file_name) {
  const auto lines = with_unix_line_ends(text);
  HostList list;
  std::string unfinished;
  unsigned number = 0;
  unsigned first_number = 0;
  for (std::string_view rest = lines; !rest.empty();) {
    const auto line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(rest.size(), line.size() + 1));
    ++number;
    if (unfinished.empty()) first_number = number;
    const auto content = trim(line.substr(0, line.find('#')));
    // A long list of ranges may go on after a comma.
    const auto bracket = content.find_last_of("[]");
    const bool is_open =
        bracket == std::string_view::npos ? !unfinished.empty() : content[bracket] == '[';
    unfinished += content;
    if (is_open && (unfinished.ends_with(',') || unfinished.ends_with('[')) && !rest.empty())
      continue;
    try {
      list.add(std::exchange(unfinished, ""));
    } catch (const Error& error) {
      fail(Fault::bad_input, "{}:{}: {}", file_name, first_number, error.what());
    }
  }
  if (list.hosts().empty()) fail(Fault::bad_input, "{} names no node", file_name);
  return list.hosts();
}

std::string without_port(const std::string& name) {
  const auto colon = name.rfind(':');
  return colon != std::string::npos && name.find(':') == colon ? name.substr(0, colon) : name;
}

std::string fold_hosts(const std::vector<std::string>& hosts) {
  // By what comes before and after a name's last number. A port does not count as that.
  std::map<std::pair<std::string, std::string>, Numbers> families;
  std::set<std::string> plain;
  for (const auto& host : hosts) {
    const auto end = host.find_last_of(decimal_digits, host.find(':')) + 1;
    const auto start = end == 0 ? 0 : host.find_last_not_of(decimal_digits, end - 1) + 1;
    if (end == 0 || end - start > longest_number || end - start == host.size()) {
      plain.insert(host);
    } else {
      families[{host.substr(0, start), host.substr(end)}].insert(host.substr(start, end - start));
    }
  }
  std::vector<std::string> items(plain.begin(), plain.end());
  for (const auto& [around, numbers] : families) {
    items.push_back(around.first + fold_numbers(numbers) + around.second);
  }
  std::ranges::sort(items);
  return join(items, ",");
}

}  // namespace preheat
