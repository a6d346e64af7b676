#include "client/doctor/script.h"

#include <algorithm>
#include <cctype>
#include <map>

#include "client/doctor/careful_files.h"
#include "common/text.h"

namespace preheat::client::doctor {
namespace {

using Variables = std::map<std::string, std::string, std::less<>>;

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

std::string_view leading_name(std::string_view text) {
  const auto end = std::ranges::find_if(
      text, [](unsigned char letter) { return std::isalnum(letter) == 0 && letter != '_'; });
  return text.substr(0, end - text.begin());
}

/// Stands for a blank in a quoted path until the line has been split.
constexpr char kept_blank = '\x1f';

/// Whether `text` starts with a path in quotes, as opposed to a command in quotes.
bool starts_quoted_path(std::string_view text) {
  if (!text.starts_with("\"/") && !text.starts_with("'/")) return false;
  const auto inside = text.substr(1, text.find(text[0], 1) - 1);
  return !contains(inside, " hook ") && inside.find_first_of(";&|") == std::string_view::npos;
}

/// Without its comment and its quotes, and with the usual ways to say "my directory" spelled out.
std::string plain_line(std::string_view typed, const fs::path& file) {
  std::string line;
  char quote = 0;
  bool is_path = false;
  for (; !typed.empty(); typed.remove_prefix(1)) {
    const char letter = typed[0];
    if (letter == '#' && (line.empty() || line.ends_with(' ') || line.ends_with('\t'))) break;
    if (letter != '"' && letter != '\'') {
      line += letter == ' ' && is_path ? kept_blank : letter;
    } else if (quote == 0 || quote == letter) {
      is_path = quote == 0 && starts_quoted_path(typed);
      quote = quote == 0 ? letter : '\0';
    }
  }
  for (const auto idiom : split("$(dirname $0),`dirname $0`,${0%/*}", ",")) {
    if (const auto start = line.find(idiom); start != std::string::npos) {
      line.replace(start, idiom.size(), file.parent_path());
    }
  }
  return line;
}

/// Fills in $name and ${name} where the value is known.
std::string substitute(std::string_view word, const Variables& variables) {
  std::string filled;
  for (auto dollar = word.find('$'); dollar != word.npos && filled.size() < 4096;
       dollar = word.find('$')) {
    filled += word.substr(0, dollar);
    word.remove_prefix(dollar + 1);
    const bool is_braced = word.starts_with('{');
    const auto name = leading_name(word.substr(is_braced ? 1 : 0));
    const auto found = variables.find(name);
    if (found == variables.end() || (is_braced && !word.substr(name.size() + 1).starts_with('}'))) {
      filled += '$';
    } else {
      filled += found->second;
      word.remove_prefix(name.size() + (is_braced ? 2 : 0));
    }
  }
  return filled += word;
}

/// The words that are not assignments, which go into `variables`.
std::vector<std::string> words_of(std::string_view line, Variables& variables) {
  std::vector<std::string> words;
  for (const auto typed : split(line, " \t\r;|&()<>`,")) {
    auto word = substitute(typed, variables);
    std::ranges::replace(word, kept_blank, ' ');
    const auto name = leading_name(word);
    if (!name.empty() && word[name.size()] == '=') {
      variables[std::string(name)] = word.substr(name.size() + 1);
    } else {
      words.push_back(std::move(word));
    }
  }
  return words;
}

bool is_interpreter(const fs::path& word) {
  return std::ranges::count(split(". source sh bash", " "), word.filename().string()) > 0;
}

void read_line(const std::vector<std::string>& words, std::string_view hook, Script& script) {
  const bool runs_directory = std::ranges::any_of(
      words, [](const auto& word) { return fs::path(word).filename() == "run-parts"; });
  // Other patterns, such as an epilog's `rm -r /tmp/*`, match users' files.
  const bool is_loop = std::ranges::count(words, "for") > 0;
  for (std::size_t index = 0; index < words.size(); ++index) {
    const auto& word = words[index];
    const auto name = fs::path(word).filename();
    const bool is_client =
        name == "preheat" && index + 2 < words.size() && words[index + 1] == "hook";
    if ((is_client && words[index + 2] == hook) ||
        (name == "preheat-task-prolog" && hook == "task-prolog")) {
      if (script.program.empty()) script.program = word;
    } else if (contains(word, "$")) {
      script.is_obscure |=
          contains(word, "preheat") || runs_directory || (is_loop && is_pattern(word));
    } else if (is_client) {
      script.is_obscure |= contains(words[index + 2], "$");
    } else if (word.starts_with('/') && (is_loop || !is_pattern(word))) {
      if (index > 0 && is_interpreter(words[index - 1])) script.interpreted.insert(word);
      script.paths.push_back(runs_directory && name != "run-parts" ? word + "/*" : word);
    }
  }
}

}  // namespace

Script read_script(std::string_view text, std::string_view hook, const fs::path& file) {
  Script script;
  script.has_dos_line_ends =
      text.starts_with("#!") && text.substr(0, text.find('\n')).ends_with('\r');
  Variables variables;
  for (const auto line : split(text, "\n")) {
    read_line(words_of(plain_line(line, file), variables), hook, script);
  }
  script.run_dir = variables["PREHEAT_RUN_DIR"];
  script.search_path = variables["PATH"];
  return script;
}

}  // namespace preheat::client::doctor
