#include "common/toml/document.h"

#include <algorithm>

#include <toml++/toml.h>

#include "common/error.h"
#include "common/text.h"
#include "common/typed.h"

namespace preheat {
namespace {

/// Each line with typographic characters costs another parse of the file.
constexpr int max_retries = 500;

/// An error whose message already names the file and the line.
class LocatedError : public Error {
 public:
  explicit LocatedError(const std::string& message) : Error(Fault::bad_input, message) {}
};

/// Lines are counted from 1. A number past the end gives the last line.
std::string_view line_of(std::string_view text, unsigned line) {
  for (; line > 1 && text.find('\n') != std::string_view::npos; --line) {
    text.remove_prefix(text.find('\n') + 1);
  }
  return text.substr(0, text.find('\n'));
}

/// toml++ reports invalid UTF-8 at the character before it, which may be the previous line's end.
unsigned line_number_of(const toml::parse_error& error, std::string_view text) {
  const auto [line, column] = error.source().begin;
  const auto characters =
      std::ranges::count_if(line_of(text, line), [](char byte) { return (byte & 0xc0) != 0x80; });
  const bool is_about_utf8 = error.description().find("utf-8") != std::string_view::npos;
  return is_about_utf8 && column > characters ? line + 1 : line;
}

}  // namespace

struct Setting::Builder {
  const std::string& file_name;

  [[nodiscard]] Setting build(const toml::node& node, std::string_view key, unsigned line) const {
    Setting setting;
    setting.key_ = key;
    setting.line_ = line;
    setting.place_ = fmt::format("{}:{}", file_name, line);
    if (const auto* table = node.as_table()) {
      setting.type_ = Type::table;
      for (const auto& [name, member] : *table) {
        setting.members_.push_back(build(member, name.str(), name.source().begin.line));
      }
      std::ranges::stable_sort(setting.members_, {}, &Setting::line_);
    } else if (const auto* array = node.as_array()) {
      setting.type_ = Type::list;
      for (const auto& element : *array) setting.members_.push_back(build(element, key, line));
    } else if (const auto* boolean = node.as_boolean()) {
      setting.type_ = Type::boolean;
      setting.text_ = boolean->get() ? "true" : "false";
    } else if (node.is_string() || node.is_number()) {
      setting.type_ = Type::text;
      setting.text_ = node.is_string()    ? node.as_string()->get()
                      : node.is_integer() ? std::to_string(node.as_integer()->get())
                                          : fmt::format("{}", node.as_floating_point()->get());
    }
    return setting;
  }
};

Setting Setting::parse(std::string_view text, const std::string& file_name) {
  auto document = with_unix_line_ends(text);
  for (int retries = 0;; ++retries) {
    try {
      return Builder{file_name}.build(toml::parse(document, file_name), "", 1);
    } catch (const toml::parse_error& error) {
      // Typographic quotes and spaces are accepted. Only a line that fails to parse has them
      // replaced, so that a valid path keeps its characters.
      const auto number = line_number_of(error, document);
      const auto line = line_of(document, number);
      const auto plain = plain_typing(line);
      if (plain == line || retries == max_retries) {
        fail(Fault::bad_input, "{}:{}: {}", file_name, number, error.description());
      }
      document.replace(line.data() - document.data(), line.size(), plain);
    }
  }
}

Setting Setting::from_flag(const std::string& flag, std::string_view text) {
  Setting setting;
  setting.place_ = flag;
  setting.type_ = Type::text;
  setting.text_ = text;
  return setting;
}

const std::string& Setting::text() const {
  if (type_ == Type::boolean) {
    fail(Fault::bad_input, "expected text in quotes, or a number, and not {}", text_);
  }
  if (type_ != Type::text) fail(Fault::bad_input, "expected text in quotes, or a number");
  if (text_.find('\0') != std::string::npos)
    fail(Fault::bad_input, "the text contains a NUL character");
  return text_;
}

bool Setting::boolean() const {
  const auto word = lower_case(trim(text_));
  if (word == "true" || word == "yes" || word == "on" || word == "1") return true;
  if (word == "false" || word == "no" || word == "off" || word == "0") return false;
  fail(Fault::bad_input, "expected true or false");
}

std::vector<std::string> Setting::texts() const {
  if (type_ != Type::list) return {text()};
  std::vector<std::string> all;
  all.reserve(members_.size());
  for (const auto& element : members_) all.push_back(element.text());
  return all;
}

const std::vector<Setting>& Setting::members() const {
  if (type_ != Type::table) fail(Fault::bad_input, "expected a table, such as [{}]", key_);
  return members_;
}

const Setting* Setting::find(std::string_view key) const {
  const Setting* found = nullptr;
  for (const auto& member : members()) {
    auto spelling = lower_case(member.key_);
    std::ranges::replace(spelling, '-', '_');
    if (member.key_ == key) {
      found = &member;
    } else if (spelling == key) {
      throw LocatedError(fmt::format("{}: unknown key \"{}\"; did you mean \"{}\"?", member.place_,
                                     member.key_, key));
    }
  }
  return found;
}

void Setting::read_members(const std::vector<Key>& keys) const {
  for (const auto& member : members()) {
    const auto known = std::ranges::find(keys, member.key_, &Key::name);
    if (known != keys.end()) {
      member.read_with(known->read);
      continue;
    }
    std::vector<std::string> names;
    names.reserve(keys.size());
    for (const auto& key : keys) names.push_back(key.name);
    auto hint = suggestion(member.key_, names);
    if (hint.empty()) {
      hint = fmt::format("; {} takes {}", key_.empty() ? "the top level" : "[" + key_ + "]",
                         join(names, ", "));
      if (!key_.empty()) hint += "; keys of the top level go above the first table";
    }
    throw LocatedError(fmt::format("{}: unknown key \"{}\"{}", member.place_, member.key_, hint));
  }
}

void Setting::read_with(const Reader& reader) const {
  try {
    reader(*this);
  } catch (const LocatedError&) {
    throw;
  } catch (const Error& error) {
    throw LocatedError(
        fmt::format("{}: {}{}", place_, key_.empty() ? "" : key_ + ": ", error.what()));
  }
}

}  // namespace preheat
