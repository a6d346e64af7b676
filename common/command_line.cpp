#include "common/command_line.h"

#include <CLI/CLI.hpp>

#include "common/command_guide.h"
#include "common/error.h"
#include "common/installation.h"
#include "common/text.h"

namespace preheat {
namespace {

/// CLI11 takes "[a,b]" for a list of two. With this in front, it stays one argument.
constexpr char shield = '\x01';

std::string unshielded(const std::string& argument) {
  return argument.starts_with(shield) ? argument.substr(1) : argument;
}

void declare_option(CLI::App& parser, const Command::Option& option) {
  if (option.value_name.empty()) {
    parser.add_flag_callback(
        option.names, [&option] { option.set(""); }, option.help);
    return;
  }
  const auto set_all = [&option](const CLI::results_t& values) {
    try {
      for (const auto& value : values) option.set(unshielded(value));
    } catch (const Error& error) {
      fail(error.fault(), "{}: {}", split(option.names, ",").back(), error.what());
    }
    return true;
  };
  auto* declared = parser.add_option(option.names, CLI::callback_t(set_all), option.help);
  declared->type_name(option.value_name)->required(option.required);
  if (option.repeated) {
    declared->take_all();
    if (declared->get_positional()) declared->expected(1, -1)->allow_extra_args();
  }
}

/// Only the subcommands that `given` names get their options, which saves every hook some time.
void declare(CLI::App& parser, const Command& command, std::span<const std::string> given,
             std::vector<const Command::Option*> options) {
  // Left-overs get our own message, which can suggest a spelling.
  parser.allow_extras();
  for (const auto& option : command.options) options.push_back(&option);
  for (const auto* option : options) declare_option(parser, *option);
  if (command.remainder != nullptr) {
    parser.add_option("COMMAND", *command.remainder, "The command and its arguments")
        ->type_name("")
        ->required();
    parser.positionals_at_end();
  }
  parser.require_subcommand(0, 1);
  for (const auto& subcommand : command.subcommands) {
    auto* child = parser.add_subcommand(subcommand.name, subcommand.help);
    if (subcommand.help.empty()) child->group("");
    if (std::ranges::count(given, subcommand.name) > 0) declare(*child, subcommand, given, options);
  }
}

std::vector<std::string> subcommand_names(const Command& command) {
  std::vector<std::string> names;
  for (const auto& subcommand : command.subcommands) {
    if (!subcommand.help.empty()) names.push_back(subcommand.name);
  }
  return names;
}

void refuse_leftovers(const CLI::App& parser, const Command& command, const std::string& path) {
  auto leftovers = parser.remaining();
  std::erase(leftovers, "--");
  if (leftovers.empty()) return;
  const bool is_option = leftovers[0].starts_with('-');
  const auto word =
      unshielded(leftovers[0]).substr(0, is_option ? leftovers[0].find('=') : std::string::npos);
  auto known = subcommand_names(command);
  const auto* kind = is_option ? "option" : known.empty() ? "argument" : "command";
  for (const auto* option : parser.get_options()) known.push_back(option->get_name());
  const auto hint = suggestion(word, known);
  fail(Fault::bad_input, "unknown {} \"{}\"{}", kind, word,
       hint.empty() ? fmt::format("; see {} --help", path) : hint);
}

int dispatch(const CLI::App& parser, const Command& command, const std::string& path) {
  refuse_leftovers(parser, command, path);
  for (const auto& subcommand : command.subcommands) {
    if (const auto* child = parser.get_subcommand(subcommand.name); child->parsed()) {
      return dispatch(*child, subcommand, path + " " + subcommand.name);
    }
  }
  if (!command.action) {
    fail(Fault::bad_input, "name a command: {}; see {} --help",
         join(subcommand_names(command), ", "), path);
  }
  if (command.remainder != nullptr) {
    std::ranges::transform(*command.remainder, command.remainder->begin(), unshielded);
  }
  return command.action();
}

/// Answers the two hidden options: the installation asks for --manual, and bash for --complete.
bool answer_for_tools(const Command& program, std::span<const std::string> arguments) {
  if (arguments.size() == 1 && arguments[0] == "--manual") {
    fmt::print("{}", manual_sections(program));
    return true;
  }
  if (arguments.empty() || arguments[0] != "--complete") return false;
  const auto completion = complete(program, arguments.subspan(1));
  fmt::print("{}\n{}\n", completion.action, completion.command_start);
  for (const auto& word : completion.words) fmt::print("{}\n", word);
  return true;
}

}  // namespace

Command::Option flag(std::string names, std::string help, bool& value) {
  return {std::move(names), "", std::move(help), [&value](std::string_view) { value = true; }};
}

int run_command_line(const Command& program, int count, const char* const* arguments) {
  const std::vector<std::string> given(arguments + std::min(count, 1), arguments + count);
  if (answer_for_tools(program, given)) return 0;
  CLI::App parser(program.help, program.name);
  parser.set_version_flag("--version", fmt::format("{} {}", program.name, version()));
  declare(parser, program, given, {});
  std::vector<std::string> reversed;
  for (int index = count - 1; index > 0; --index) {
    const std::string argument = arguments[index];
    reversed.push_back(argument.starts_with('[') || argument.starts_with(shield) ? shield + argument
                                                                                 : argument);
  }
  try {
    parser.parse(reversed);
  } catch (const CLI::Success& answered) {
    return parser.exit(answered);
  } catch (const CLI::ParseError& error) {
    fail(Fault::bad_input, "{}; see --help", error.what());
  }
  return dispatch(parser, program, program.name);
}

}  // namespace preheat
