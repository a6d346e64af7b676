/// Prints a command's result to stdout, for people or as JSON.
#pragma once

#include <string>

#include "common/command_line.h"
#include "common/messages.h"

namespace preheat::client {

class Printer {
 public:
  /// `--json`. The printer must outlive the parsing.
  [[nodiscard]] Command::Option option() { return flag("--json", "Print JSON", wants_json_); }
  [[nodiscard]] bool wants_json() const { return wants_json_; }

  template <typename Message, typename Render>
  void print(const Message& message, Render render) const {
    write(wants_json_ ? to_json(message) : render(message));
  }

 private:
  static void write(const std::string& text);

  bool wants_json_ = false;
};

/// "preheat: ..." on stderr, where progress and warnings go.
void print_notice(std::string_view line);

}  // namespace preheat::client
