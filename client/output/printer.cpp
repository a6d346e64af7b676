#include "client/output/printer.h"

#include <cstdio>

namespace preheat::client {

void Printer::write(const std::string& text) { std::fwrite(text.data(), 1, text.size(), stdout); }

void print_notice(std::string_view line) {
  std::fprintf(stderr, "preheat: %s\n", printable(line).c_str());
}

}  // namespace preheat::client
